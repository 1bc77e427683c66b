"""What the model and the user are told of a compaction. JavaScript gets it through its contract."""

from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.render import notes

FOLDED = Phrase(
    "Folded older output in place of a summary: {before} → about {after} tokens.",
    "已折叠较早的输出，无需摘要：{before} → 约 {after} 个 token。",
)
SUMMARISED = Phrase(
    "Summarised, because {reason}: {before} → about {after} tokens.",
    "已生成摘要，因为{reason}：{before} → 约 {after} 个 token。",
)
# In the place of the summary that pi needs for each compaction.
NO_SUMMARY = Phrase(
    "There is no summary. The conversation follows, with older output folded.",
    "没有摘要。对话内容如下，其中较早的输出已折叠。",
)
RESTORED = Phrase("The latest results follow whole.", "以下是最近几次调用的完整结果。")
REASONS = {
    "too little": Phrase("folding would free too little", "折叠腾出的空间太少"),
    "not allowed": Phrase(
        "the settings or this agent's tools allow no folding", "当前设置或该代理的工具不允许折叠"
    ),
    "not stored": Phrase("the store cannot be written", "无法写入存储"),
    "instructions": Phrase("you gave instructions", "你给出了摘要要求"),
    "hooks": Phrase("your PreCompact hooks need one", "你的 PreCompact 钩子需要摘要"),
    "old host": Phrase("this version of the host is too old", "宿主版本过旧"),
    "failed": Phrase("ctxkeep failed", "ctxkeep 出错"),
}


def phrases(language: str) -> dict[str, object]:
    """As js/compaction.js takes them."""
    return {
        "folded": FOLDED(language, before="{before}", after="{after}"),
        "summarised": SUMMARISED(language, before="{before}", after="{after}", reason="{reason}"),
        "reasons": {name: reason(language) for name, reason in REASONS.items()},
        "searchable": notes.wrapped([notes.SEARCHABLE(language)], language),
        "mayRefer": notes.wrapped(
            [notes.SEARCHABLE(language), notes.MAY_REFER(language)], language
        ),
        "restored": notes.wrapped([RESTORED(language)], language),
        "noSummary": NO_SUMMARY(language),
    }
