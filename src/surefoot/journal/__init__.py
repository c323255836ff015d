"""The journal: where runs are stored, and the outside view of them."""
