"""`surefoot demo`: a refund desk that is killed in the middle of a refund, and pays it once."""
