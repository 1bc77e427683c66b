"""Runs 2,000 tests, of which one fails, for the digest in the README."""

import unittest


class Cart(unittest.TestCase):
    pass


def make_test(items):
    def test(self):
        total = items * 5 if items != 1313 else 0
        self.assertEqual(total, items * 5)

    return test


for number in range(2000):
    setattr(Cart, f"test_total_{number:04}", make_test(number))

if __name__ == "__main__":
    unittest.main(verbosity=2)
