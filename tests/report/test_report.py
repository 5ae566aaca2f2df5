import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import varselect
from varselect import InputError
from varselect.report import metrics


def texts_and_tags(page):
    parser, texts, tags = HTMLParser(), set(), set()
    parser.handle_data = texts.add
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(page)
    return texts, tags


def test_figures_follow_from_the_stored_scores(cli, data, sft, tmp_path):
    code, out, _ = cli("report", sft, "--data", data, "--out", tmp_path)
    content = json.loads((tmp_path / "report.json").read_text())
    selectors = content["selectors"]
    heuristics = {"random", "occurrences", "jeroslow_wang", "lookahead", "backbone"}
    assert code == 0 and "jeroslow_wang" in out
    assert selectors.keys() == {str(sft), "oracle"} | heuristics

    rows = pd.read_parquet(data / "test.parquet").query("status == 'UNSAT'")
    drawn = np.stack([scores[:16] for scores in rows.scores])
    reward = np.mean([r.scores[r.candidates == r.expert_variable] for r in rows.itertuples()])
    expected = [reward, reward - drawn.mean(), drawn.max(axis=1).mean() - reward, 1]
    assert [selectors["lookahead"][key] for key in metrics.METRICS] == pytest.approx(expected)
    assert selectors["oracle"]["regret"] == 0
    for table in ("by_family", "by_depth"):
        parts = content[table].values()
        total = sum(part["states"] * part["selectors"]["lookahead"]["reward"] for part in parts)
        assert total / len(rows) == pytest.approx(reward)


def test_satisfiable_states_are_reported_apart(data, tmp_path):
    content = varselect.make_report([], data, tmp_path, split="all")
    counts = pd.concat(map(pd.read_parquet, data.glob("*.parquet"))).status.value_counts()
    assert (content["states"], content["satisfiable"]["states"]) == (counts.UNSAT, counts.SAT)


def test_intervals_resample_formulas_and_differences_are_paired():
    rewards = np.random.default_rng(0).normal(size=100)

    def summary(copies):
        shifts = {"a": 0.01, "b": 0, "oracle": 1}
        columns = {(n, m): rewards + shift for n, shift in shifts.items() for m in metrics.METRICS}
        values = pd.concat([pd.DataFrame(columns)] * copies, ignore_index=True)
        return metrics.summarise(values, pd.DataFrame({"formula_id": values.index % 100}))

    once, repeated = summary(1), summary(20)
    low, high = repeated["selectors"]["a"]["intervals"]["reward"]
    assert [low, high] == pytest.approx(once["selectors"]["a"]["intervals"]["reward"])
    assert high - low == pytest.approx(2 * 1.96 * rewards.std() / 10, rel=0.1)
    assert once["paired"][0]["interval"] == pytest.approx([0.01, 0.01])


def test_markup_in_a_name_stays_text_and_the_page_is_self_contained(data, sft, tmp_path):
    name = r"_<script>x</script>|*a* [b](c) $\bad$ [/red] &amp;_"
    varselect.make_report({name: sft}, data, tmp_path)
    page = (tmp_path / "report.html").read_text()
    markdown = MarkdownIt().enable("table").render((tmp_path / "report.md").read_text())
    for html in (page, markdown):
        texts, tags = texts_and_tags(html)
        assert name in texts and not tags & {"script", "em", "a", "link"}
    assert re.findall(r'src="(\w+):', page) == ["data", "data"]


def test_other_report_is_replaced_only_when_asked(data, tmp_path):
    for _ in range(2):
        varselect.make_report([], data, tmp_path)
    with pytest.raises(InputError, match="other settings"):
        varselect.make_report([], data, tmp_path, families=["miter"])
    content = varselect.make_report([], data, tmp_path, families=["miter"], overwrite=True)
    assert list(content["by_family"]) == ["miter"]
    with pytest.raises(InputError, match="other settings"):
        varselect.make_report([], data, data, overwrite=True)


def test_quickstart_runs_on_a_folder_and_can_be_repeated(cli, formulas, tmp_path):
    folder = shutil.copytree(formulas / "pigeonhole", tmp_path / "mine")
    reports = []
    for _ in range(2):
        assert cli("quickstart", folder, "--out", tmp_path / "run")[0] == 0
        reports.append(json.loads((tmp_path / "run/report/report.json").read_text()))
    assert reports[0]["selectors"]["expert"]["top1"] == 1
    assert reports[0]["paired"] == reports[1]["paired"]
    assert (reports[0]["split"], list(reports[0]["training"])) == ("test", ["sft", "dpo"])


def test_files_add_solving_times_with_or_without_a_dataset(cli, data, sft, tmp_path):
    cnf = tmp_path / "<b>x.cnf"
    cnf.write_text(varselect.to_dimacs(varselect.generate("random_ksat", 150, 2)))
    for out, more in ((tmp_path / "alone", []), (tmp_path / "both", ["--data", data])):
        code, printed, _ = cli("report", sft, "--files", cnf, "--workers", 2, "--out", out, *more)
        content = json.loads((out / "report.json").read_text())
        assert code == 0 and "Seconds to solve on 2 workers" in printed
        assert ("Reward gap" in printed) == ("selectors" in content) == bool(more)
        [file] = content["solving"]["files"]
        assert [*file["selectors"]] == [str(sft), "shipped", "backbone"]
        assert {run["status"] for run in file["selectors"].values()} == {"UNSAT"}
        texts, tags = texts_and_tags((out / "report.html").read_text())
        assert file["file"] in texts and "b" not in tags
    assert "other settings" in cli("report", sft, "--files", cnf, "--out", out)[2]
    assert "needs --data" in cli("report", sft, "--out", tmp_path / "none")[2]


def test_seeds_of_a_run_are_one_row_with_their_spread(cli, data, sft, tmp_path):
    code, out, _ = cli(
        "report", sft, "shipped", f"both={sft},shipped", "--data", data, "--out", tmp_path
    )
    content = json.loads((tmp_path / "report.json").read_text())
    rows = content["selectors"]
    gaps = [rows[name]["reward_gap"] for name in (str(sft), "shipped")]
    assert code == 0 and f"{np.std(gaps, ddof=1):.3f}" in out
    assert rows["both"]["seed_gaps"] == pytest.approx(gaps)
    assert rows["both"]["reward_gap"] == pytest.approx(np.mean(gaps))
    assert {"both #1", "both #2"} < content["training"].keys()
    pairs = {frozenset((pair["selector"], pair["against"])) for pair in content["paired"]}
    assert {frozenset(("both", "random")), frozenset(("backbone", "random"))} < pairs
