import math
import re

import pytest

import hf_symbolic as hs
from hf_symbolic.report.pages.grid import write_grid_page
from hf_symbolic.report.tables.grid import grid_tables, score_table, wilcoxon_table
from hf_symbolic.report.text.ranking import grid_verdict
from hf_symbolic.workflows.experiments import grid


def test_runs_are_paired_on_their_other_factors():
    records = [
        {"factors": {"encoding": encoding, "seed": seed}, "bits_per_note": 10 * seed + gain * (seed + 1)}
        for encoding, gain, seeds in (("abc", 0, range(7)), ("remi", 0.1, range(5, -1, -1)))
        for seed in seeds
    ]
    records.append({"factors": {"encoding": "remi", "seed": 6}, "error": "failed"})
    # Six pairs that all go one way have an exact p of 2 / 2**6.
    assert wilcoxon_table(records).lines()[1:] == [("abc", "remi", "bits a note", "6", "0", "-0.350", "0.031")]
    assert [list(row[:3]) for row in score_table(records).lines()[1:]] == [
        ["abc", "7", "30.000 ± 21.602"],
        ["remi", "6", "25.350 ± 18.895"],
    ]


def test_base_joins_a_comparison_in_its_own_encoding_and_on_the_same_split():
    cells = grid(hs.Recipe.preset(), 1, encoding=["remi", "abc"], model=["lstm", "base"])
    assert [(cell.recipe.encoding, cell.recipe.model) for cell in cells] == [
        ("remi", "lstm"),
        ("form", "base"),
        ("abc", "lstm"),
    ]
    assert not any(cell.recipe.cross_validate for cell in cells)
    assert grid(hs.Recipe.preset(), 1)[0].recipe.model == "transformer-xl"
    records = [{"factors": cell.factors, "bits_per_note": 3 - place} for place, cell in enumerate(cells)]
    assert "abc scores 1.000 and the next best, remi" in grid_verdict(records).points[0].evidence


@pytest.mark.parametrize("scores", [[None, None], [2, None], [2, math.inf], [2]])
def test_a_comparison_with_little_to_compare_still_has_its_tables_and_page(tmp_path, scores):
    records = [
        {"factors": {"model": name, "seed": 0}} | ({"bits_per_note": bits} if bits else {"error": "failed"})
        for name, bits in zip("ab", scores, strict=False)
    ]
    assert all(table.to_text() for table in grid_tables(records))
    write_grid_page(tmp_path, records, ["a", "b"][: len(records)])
    assert re.search("No (run finished|winner can|clear winner)", (tmp_path / "report.html").read_text())
