"""The interpreter, its C extensions and the libraries behind them."""
import json
import re
import sys
import zlib

for _ in range(10 * int(sys.argv[1])):
    records = [{"id": n, "name": f"user{n * 7919 % 20011:x}"} for n in range(20000)]
    text = json.dumps(records)
    ranked = sorted(json.loads(text), key=lambda record: str(record["name"]))
    print(ranked[0], len(re.findall(r"user\d+", text)), len(zlib.compress(text.encode())))
