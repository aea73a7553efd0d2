import pytest
from streets import python

pytestmark = pytest.mark.slow


def test_runtimes_are_told_to_send_nothing():
    code = (
        "import os, sys\n"
        "seen = {}\n"
        "names = {'openvino': 'OPENVINO_TELEMETRY_OPTOUT', 'onnxruntime': 'ORT_DISABLE_TELEMETRY'}\n"
        "def watch(event, arguments):\n"
        "    if event == 'import' and arguments[0] in names:\n"
        "        seen.setdefault(arguments[0], os.environ.get(names[arguments[0]]))\n"
        "sys.addaudithook(watch)\n"
        "import oddroad.runtimes.compiled, onnxruntime\n"
        "print(list(seen.values()))"
    )
    process = python(code, OPENVINO_TELEMETRY_OPTOUT="0", ORT_DISABLE_TELEMETRY="0")
    assert process.communicate()[0].strip() == "['1', '1']"


def test_a_reporter_that_ignores_the_opt_out_is_never_loaded(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('loaded')")
    code = "import sys; sys.path.insert(0, sys.argv[1]); import {}"
    for module, errors in (("openvino", "loaded\n"), ("oddroad.runtimes.compiled", "")):
        assert python(code.format(module), tmp_path).communicate()[1] == errors
