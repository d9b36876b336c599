import csv
import json

from helpers import made_up_tunes

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.report.tables.export import to_latex
from hf_symbolic.report.tables.grid import score_table, wilcoxon_table
from hf_symbolic.report.tables.table import Table

TABLE = Table.of(
    "Scores",
    ["system", "bits", "bits deviation", "range low", "range high", "p"],
    [["=1+1", 2.5, 0.1, 0.1, 0.2, -0.35], ["[a] 5% \\input{b_c}\n", None, None, None, None, 2e-5]],
    bits=".2f",
    range=".1f",
    p=".2g",
)


def test_latex_keeps_text_as_text_and_sets_figures_as_maths():
    assert to_latex(TABLE).splitlines()[1:] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"system & bits & range & p \\",
        r"\midrule",
        r"=1+1 & $2.50 \pm 0.10$ & $0.1$ to $0.2$ & $-0.35$ \\",
        r"{[}a] 5\% \textbackslash{}input\{b\_c\}  & -- & -- & $2 \times 10^{-5}$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_csv_has_plain_numbers_and_no_formulas():
    assert list(csv.reader(TABLE.to_csv().splitlines())) == [
        ["system", "bits", "bits deviation", "range low", "range high", "p"],
        ["'=1+1", "2.50", "0.10", "0.1", "0.2", "-0.35"],
        ["[a] 5% \\input{b_c} ", "", "", "", "", "2e-05"],
    ]


def test_a_fold_counts_once_however_many_seeds_it_has():
    records = [
        {"factors": {"encoding": encoding, "fold": fold, "seed": seed}, "bits_per_note": base + fold + 10 * seed}
        for encoding, base in (("abc", 0), ("remi", 1))
        for fold in range(3)
        for seed in range(2)
    ]
    assert [list(row[:3]) for row in score_table(records).lines()[1:]] == [
        ["abc", "6", "6.000 ± 1.000"],
        ["remi", "6", "7.000 ± 1.000"],
    ]
    assert wilcoxon_table(records).data.values.tolist() == [["abc", "remi", "bits a note", 3, 0, -1, 0.25]]


def test_systems_score_together_as_they_do_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.abc", "b.abc", "real.abc")):
        hs.write(made_up_tunes(9, seed=seed), name)

    def scores(*words):
        assert main(["evaluate", *words, "--json", "--no-intervals"]) == 0
        return json.loads(capsys.readouterr().out)

    both = ["a.abc", "b.abc", "real.abc", "--names", "a|*b*", "<i>", "--table", "t.md", "--report", "page.html"]
    together = scores(*both)
    assert together == {"a|*b*": scores("a.abc", "real.abc"), "<i>": scores("b.abc", "--bars", "8", "real.abc")}
    row = (tmp_path / "t.md").read_text().splitlines()[2]
    assert row.startswith(r"| a\|\*b\* | 9 | ")
    assert row.endswith(f" {together['a|*b*']['mean_oa']['oa']:.3f} |")
    assert "<i>" not in (tmp_path / "page.html").read_text()
    assert main(["evaluate", *both]) == 2
    assert "never overwritten" in capsys.readouterr().err


def test_names_that_look_like_figures_stay_text():
    table = Table.of("", ["system", "note"], [["-1", "1e-05"], ["2 to 3", "-2 ± 1"]])
    assert table.to_csv().splitlines()[1:] == ["'-1,1e-05", "2 to 3,'-2 ± 1"]
    assert "{ll}" in to_latex(table)


def test_markdown_cells_stay_text():
    assert Table.of("", ["a_b"], [["<i>|*x*\n[y](z)"]]).to_markdown().splitlines()[::2] == [
        "| a_b |",
        r"| \<i\>\|\*x\* \[y\](z) |",
    ]
