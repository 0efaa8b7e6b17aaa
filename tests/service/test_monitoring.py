"""The three services on the emulated radio, with a real Prometheus and a real broker."""

import json
import re
import shutil
from collections import Counter
from urllib.parse import urlencode

from rffi.system.shipped import shipped
from services import eventually, fetch, free_port, run_tool, tool, write_config

DEPLOY = shipped("exporter/deploy")
DASHBOARD = json.loads((DEPLOY / "rffi-dashboard.json").read_text())
ALERTS = (DEPLOY / "rffi-alerts.yml").read_text()


def test_every_alert_passes_its_unit_test():
    run_tool("promtool", "check", "config", DEPLOY / "prometheus.yml")
    run_tool("promtool", "test", "rules", DEPLOY / "rffi-alerts.test.yml")
    tested = re.findall(r"- alertname: (\w+)", (DEPLOY / "rffi-alerts.test.yml").read_text())
    assert tested and sorted(re.findall(r"- alert: (\w+)", ALERTS)) == sorted(tested)


def dashboard_queries():
    """With their variables filled in as Grafana would, for one receiver and all emitters."""
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            queries.append(f"count by ({label}) ({series}) unless on ({label}) vector(1)")  # not the empty value
    values = {"$receiver": "roof", "$emitter": ".*", "$__rate_interval": "1m"}
    return [re.sub(r"\$\w+", lambda match: values[match[0]], query) for query in queries]


def start_prometheus(processes, exporter_port):
    """With the shipped configuration. Returns a function that gives a query's {labels: value}."""
    folder, port = processes.folder, free_port()
    shutil.copy(DEPLOY / "rffi-alerts.yml", folder)
    text = (DEPLOY / "prometheus.yml").read_text().replace(":9776", f":{exporter_port}").replace("15s", "500ms")
    (folder / "prometheus.yml").write_text(text)
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    processes.start("prometheus", tool("prometheus"), *options, f"--web.listen-address=127.0.0.1:{port}")

    def ask(query):
        rows = json.loads(fetch(port, "/api/v1/query?" + urlencode({"query": query})))["data"]["result"]
        return {",".join(row["metric"].values()): float(row["value"][1]) for row in rows if row["value"][1] != "NaN"}

    return ask


def test_prometheus_and_the_broker_agree_with_the_json_output(ism, rtl_433, processes, tmp_path):
    port, broker_port = free_port(), free_port()
    ask = start_prometheus(processes, port)
    processes.mosquitto(broker_port, "allow_anonymous true")
    carried = processes.subscribe(broker_port)
    air = ism.record("with-stranger", [6] * 5, seed=102)
    exporting = {"listen": f"127.0.0.1:{port}", "mqtt": {"broker": f"mqtt://127.0.0.1:{broker_port}"}}
    radio = {"path": str(air), "speed": 2}
    config = write_config(tmp_path / "roof.toml", ism, radio, decoder="rtl_433", exporter=exporting)
    silent = write_config(tmp_path / "cellar.toml", ism)
    both = "--config", config, "--config", silent
    exporter = processes.rffi("exporter", "exporter", *both)
    adapter = processes.rffi("adapter", "adapter", "--config", config)
    watch = processes.rffi("watch", "watch", "--config", config, "--json")
    receiver = processes.rffi("receiver", "run", "--config", config, "--json")

    # The first exporter's counts die with it, and events are lost until the second is there.
    eventually(lambda: re.search(r"rffi_bursts_total\S+ [1-9]", fetch(port, "/metrics")), "decisions")
    processes.stop("exporter", exporter)
    missed_from = len(processes.events("receiver"))
    eventually(lambda: len(processes.events("receiver")) > missed_from, "an event that no exporter hears")
    processes.rffi("exporter", "exporter", *both)

    for query in dashboard_queries():
        eventually(lambda: ask(query), query)  # noqa: B023
    eventually(lambda: ask("rffi_strangers_present > 0"), "the stranger")
    eventually(lambda: ask("rffi_adapter_received_bursts_total > 0"), "the tap")
    eventually(lambda: ask("sum by (receiver) (rffi_receiver_up)") == {"roof": 1, "cellar": 0}, "one of two to be up")
    metrics = fetch(port, "/metrics")
    assert run_tool("promtool", "check", "metrics", input=metrics) == ""
    assert all(f"\n{name}{{" in metrics for name in re.findall(r"rffi_\w+", ALERTS))

    processes.stop("receiver", receiver)
    eventually(lambda: ask("sum(rffi_receiver_up) == 0"), "the receiver to read as down")
    decisions = [event for event in processes.events("receiver") if event["event"] == "decision"]
    named = Counter(decision["emitter"] for decision in decisions if decision["emitter"])
    rejected = Counter(decision["reason"] for decision in decisions if decision["reason"])
    print(f"{len(decisions)} decisions, {len(dashboard_queries())} dashboard queries")
    assert len(named) == 4 and rejected
    eventually(lambda: ask("sum(rffi_bursts_total)") == {"": len(decisions)}, f"{len(decisions)} decisions")
    assert ask("sum(rffi_decision_latency_seconds_count)") == {"": len(decisions)}
    assert ask("sum by (emitter) (rffi_decisions_total)") == named
    assert ask("sum by (reason) (rffi_rejections_total > 0)") == rejected
    assert not ask("rffi_emitter_present")

    def is_last(event):
        return event.get("start_sample") == decisions[-1]["start_sample"] and event["receiver"] == "roof"

    eventually(lambda: any(map(is_last, processes.events("watch"))), "the last decision in rffi watch")
    eventually(lambda: any("/decision" in t and is_last(json.loads(data)) for t, data in carried), "it at the broker")
    processes.stop("watch", watch)
    processes.stop("adapter", adapter)
