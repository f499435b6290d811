"""Stores token ids, and groups them into batches of similar length."""
