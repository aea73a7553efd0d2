from oddroad.core.progress import progress_bar


def test_a_log_gets_plain_lines_but_none_for_a_short_job(capsys):
    for options in ({}, {"hidden": True, "log_seconds": 0}, {"log_seconds": 0}):
        with progress_bar(**options) as bar:
            list(bar.track("ab", description="[b]reading"))
    assert capsys.readouterr().err == "oddroad: [b]reading: 50 %\noddroad: [b]reading: 100 %\n"
