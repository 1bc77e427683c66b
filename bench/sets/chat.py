"""A recorded session as OpenAI chat messages, with their times."""

from ctxkeep.conversation.formats.blocks import to_json
from sets import Record


class TimedChat:
    """Is built a message at a time. Times are kept as seconds since the first that is known."""

    def __init__(self) -> None:
        self.messages: list[Record] = []
        self.times: list[float | None] = []
        self._start: float | None = None
        self._calls = 0

    def add(self, message: Record, time: float | None = None) -> None:
        """Add a message as it is."""
        if time is not None:
            self._start = time if self._start is None else self._start
            time = round(time - self._start, 1)
        self.messages.append(message)
        self.times.append(time)

    def add_reply(
        self, text: str, reasoning: str | None, calls: list[Record], time: float | None
    ) -> None:
        """Add an assistant's message, with the time of the request that it answers."""
        message: Record = {"role": "assistant", "content": text}
        if reasoning:
            message["reasoning_content"] = reasoning
        if calls:
            message["tool_calls"] = calls
        self.add(message, time)

    def add_result(self, call: Record, text: str, time: float | None = None) -> None:
        """Add a tool's result."""
        self.add({"role": "tool", "tool_call_id": call["id"], "content": text}, time)

    def new_call(self, name: str, arguments: object) -> Record:
        """A tool call with the next id."""
        self._calls += 1
        function = {"name": name, "arguments": to_json(arguments)}
        return {"id": f"call_{self._calls}", "type": "function", "function": function}

    def request_times(self) -> list[float | None]:
        """When each request was made."""
        timed = zip(self.messages, self.times, strict=True)
        return [time for message, time in timed if message["role"] == "assistant"]
