#!/bin/bash
# Writes this folder's files into the current, empty folder. It needs gr-rffi at commit b21b6ea.
set -euo pipefail
rffi() { python -m rffi_cli "$@"; }
mkdir work && cd work

rffi simulate ism-lab --band ism --emitters 3 --bursts 40
rffi simulate ism-gate --band ism --first-emitter 3 --emitters 1 --bursts 12 --seed 2
rffi simulate ism --band ism --emitters 4 --bursts 3 --seed 1
rffi train ism-lab --profile ism --out ../ism.rffi
rffi train ism-lab --profile ism --task modulation --out ../modulation.rffi
rffi enroll ism-gate --name gate --model ../ism.rffi --out ../enrolled.rffi

roof="--receiver-kind hackrf --receiver 2"
rffi simulate wifi-lab --emitters 4 --bursts 150
rffi simulate wifi --emitters 6 --bursts 8 --seed 1
rffi simulate roof-air --emitters 6 --bursts 60 --seed 2 $roof
rffi simulate roof-gate --first-emitter 4 --emitters 1 --bursts 30 --seed 3 $roof
rffi simulate roof --emitters 6 --bursts 8 --seed 4 $roof
rffi train wifi-lab --profile wifi --out ../wifi.rffi
rffi adapt roof-air --model ../wifi.rffi --out ../adapted.rffi

python -m zipfile -e ../ism.rffi network
rffi wrap network/model.onnx --labels tx0,tx1,tx2 --output logits --profile ism --rate 250k --frequency 433.92M \
    --out ../wrapped.rffi

python - <<'PYTHON'
import json
from pathlib import Path

import numpy as np

for name, bits in {"ism": 8, "wifi": 16, "roof": 16}.items():
    values, meta = np.fromfile(f"{name}.sigmf-data", "<f4"), json.loads(Path(f"{name}.sigmf-meta").read_text())
    level = 0.9 / abs(values).max() if name == "ism" else 1  # an adapted model knows its receiver's DC
    assert abs(values * level).max() < 1
    np.round(values * level * (2 ** (bits - 1) - 1)).astype(f"<i{bits // 8}").tofile(f"../{name}.sigmf-data")
    meta["global"].pop("core:sha512", None)
    meta["global"]["core:datatype"] = {8: "ci8", 16: "ci16_le"}[bits]
    Path(f"../{name}.sigmf-meta").write_text(json.dumps(meta) + "\n")
PYTHON

cat > roof.toml <<'TOML'
state_dir = "state"
model = { path = "../wifi.rffi" }
radio = { kind = "emulated", path = "roof-air", speed = 0.004, buffer_s = 600 }
adapter = { buffer_bursts = 300, min_new_bursts = 300, interval_s = 1 }
tracks = { min_silence_s = 0.001 }
TOML
python -m rffi_cli watch --config roof.toml --json > events & watch=$!
python -m rffi_cli adapter --config roof.toml & adapter=$!
python -m rffi_cli run --config roof.toml & receiver=$!
until grep -q '"verdict":"accepted"' events; do sleep 1; done
kill $adapter && wait $adapter
rffi enroll roof-gate --name gate --remove tx0 --config roof.toml
sleep 4
kill $receiver && wait $receiver
kill $watch && wait $watch
rm -r state/sockets state/models/lock && mv state ..
for kind in decision arrived left drifted health round adapter_health; do
    { grep "^{\"event\":\"$kind\"" events || true; } | tail -3
done > ../events.jsonl
