from stirwave.storage.tables import read_table


def test_a_whole_sheet_of_blank_rows_after_the_last_counts_for_nothing(tmp_path):
    (tmp_path / "t.csv").write_text("take;note\r\na;\r\n" + ";\r\n" * 1_048_574)
    assert read_table(tmp_path / "t.csv", [["take"]]) == [(2, {"take": "a", "note": ""})]
