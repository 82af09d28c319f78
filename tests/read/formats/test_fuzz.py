from tests.read.formats.fuzz import try_seed


def test_damaged_tables_give_input_errors_and_both_parsers_agree(tmp_path):
    for seed in range(120):
        try_seed(seed, tmp_path)
