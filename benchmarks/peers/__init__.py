"""Time dabias against other implementations. Usage: python -m benchmarks.peers [PART ...]"""
