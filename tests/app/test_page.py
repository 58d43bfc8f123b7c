"""Each screen, the downloads and the refusals, as a user meets them in Chromium."""

import http.client
import io
import re
import shlex
import socket
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from browsing import CHROMIUM, chromium, opened, served
from shell import ROOT

import bootjack as bj

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("page"),
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed"),
]
NAME = "<img src=x onerror=document.title='run'> $a$ \"b\""


@pytest.fixture(scope="module")
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def address(temporary):
    with served(temporary) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    page = opened(browser, address)
    yield page
    assert page.faults == []
    assert [url for url in page.requests if not url.startswith((address, "data:"))] == []
    page.context.close()


def sees(page, where, text):
    (found := page.locator(where).filter(has_text=text).first).wait_for()
    return found.text_content()


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.set_input_files("input[type=file]", file)


def analyse(page):
    page.get_by_role("button", name="Analyse these data").click()
    sees(page, "#answer", re.compile(r"\w"))


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label, exact=True).click()
    return download.value.path().read_bytes()


def test_pasted_numbers_get_the_librarys_answer_by_keyboard_alone(page):
    numbers = [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5, 3.1, 4.9]

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{target}:focus").count():
                return
        pytest.fail(f"{target} is out of the keyboard's reach")

    tab_to("#pasted")
    page.keyboard.insert_text("\n".join(map(str, numbers)))
    sees(page, "#preview", "10 rows, 1 column")
    tab_to("#preview .btn-primary")
    page.keyboard.press("Enter")
    sees(page, "#answer", "mean")
    tab_to("#statistic")
    page.keyboard.press("ArrowDown")
    sees(page, "#answer td", "median")
    expected = bj.bootstrap(numbers, "median", rng=1).to_text().splitlines()[1].split()
    assert page.locator("#answer td").all_inner_texts() == expected
    assert page.locator("#answer img").evaluate("image => image.decode().then(() => image.width)")


def test_the_code_and_the_downloads_of_each_task(page, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page.click("#simulated_trial")
    analyse(page)
    (tmp_path / "simulated_trial.csv").write_bytes(downloaded(page, "Data"))
    page.get_by_text("More options").click()
    page.select_option("#level", "0.9")

    def check(last_choice):
        command = sees(page, "#shell", last_choice)
        table, names = downloaded(page, "Table (CSV)").decode(), {}
        exec(page.text_content("#python"), names)
        assert names["result"].to_csv() + "\n" == table
        assert shell(command.removeprefix("bootjack ") + " --format csv")[1].endswith(table)
        assert page.text_content("#methods") == names["result"].methods_sentence()

    page.select_option("#statistic", "expression")
    page.fill("#expression", "mean(after) / mean(before)")
    page.select_option("#by", "arm")
    check(re.compile(r"before\)'.*--by arm --level 0.9"))
    page.select_option("#statistic", "median")
    page.get_by_label("Compare two groups").check()
    sees(page, "#shell", "--groups high low")
    page.select_option("#b", "placebo")
    check("--groups high placebo")
    page.get_by_label("Each group has its own column").check()
    page.check("#paired")
    check("--paired")
    page.get_by_label("Regression").check()
    page.locator("#categories + .selectize-control input").press_sequentially("arm\n")
    check("after ~ before + C(arm)")
    assert downloaded(page, "Figure (PNG)").startswith(b"\x89PNG")
    assert downloaded(page, "Figure (PDF)").startswith(b"%PDF")
    report = downloaded(page, "Report (HTML)").decode()
    assert "C(arm)[T.low]" in report
    assert "bootjack regress" in report


def test_an_ambiguous_file_is_asked_about_and_an_error_loses_nothing(page):
    upload(page, "prices.csv", b"id;price\na;950\nb;1.200\nc;1.050\nd;\ne;870\nf;990\ng;700\n")
    page.get_by_role("button", name="Use the decimal comma").click()
    sees(page, "#preview td", "1200")
    analyse(page)
    assert "line 5" in sees(page, "#answer .alert", "missing")
    page.get_by_role("button", name="Leave out rows with missing values").click()
    assert "--decimal comma" in sees(page, "#shell", "--nan-policy omit")
    assert float(page.locator("#answer td").nth(1).inner_text()) == 960
    page.select_option("#statistic", "proportion")
    sees(page, "#answer .alert", "counts as yes")
    page.get_by_role("tab", name="Data").click()
    upload(page, "paper.pdf", b"%PDF-1.7\n")
    sees(page, "#preview .alert", "a PDF document")
    page.get_by_role("tab", name="Analyse").click()
    page.select_option("#statistic", "median")
    assert "prices.csv" in sees(page, "#shell", "median")


def test_one_data_set_after_another(page):
    def paste(text):
        page.get_by_role("tab", name="Data").click()
        page.fill("#pasted", text)

    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for rows, sheet in enumerate(("one", "two"), 5):
            pd.DataFrame({"x": np.sin(range(rows))}).to_excel(writer, sheet_name=sheet, index=False)
    upload(page, "book.xlsx", book.getvalue())
    page.get_by_role("button", name="Read 'two'").click()
    sees(page, "#preview", "6 rows")
    paste("id;price\na;950\nb;1.200\nc;1.050\n")
    page.get_by_role("button", name="Use the decimal comma").click()
    sees(page, "#preview td", "1200")
    paste("old\tnew\n1.201\t0.5\n1.4\t2.9\n1.1\t3.1\n1.6\t2.2\n1.3\t2.4\n\t2.8\n")
    sees(page, "#preview td", "1.201")
    analyse(page)
    page.get_by_label("Compare two groups").check()
    assert "--decimal" not in sees(
        page, "#shell", "compare pasted.txt --stat mean --columns old new"
    )
    paste("x\tx\n1\t2\n3\t5\n")
    sees(page, "#preview th", "x (column 2)")
    paste("a\t1.5\nb\t2\nc\t7\n")
    sees(page, "#preview .alert", "may be data, or the names")
    page.get_by_role("tab", name="Analyse").click()
    sees(page, "#answer .alert", "earlier data")


def test_a_clinicians_words_for_an_event(page):
    days, states = np.arange(1, 41) ** 1.5, ["dead", "alive", "dead", "dead"] * 10
    frame = pd.DataFrame({"days": days, "state": states})
    upload(page, "cohort.csv", frame.to_csv(index=False).encode())
    analyse(page)
    page.select_option("#statistic", "proportion")
    page.select_option("#columns", "state")
    sees(page, "#answer .alert", "'state' under “Value that counts as yes”")
    page.select_option("#yes", label="dead")
    sees(page, "#answer td", "0.75")
    page.select_option("#statistic", "survival_curve")
    page.select_option("#second", "state")
    page.select_option("#columns", "days")
    sees(page, "#python", "survival_curve(event='dead')")
    page.select_option("#statistic", "ecdf")
    sees(page, "#shell", "--stat ecdf")


def test_ctrl_c_ends_a_long_run(browser, tmp_path):
    np.savetxt(path := tmp_path / "many.txt", np.random.default_rng(1).normal(size=400_000), "%.5f")
    with served(tmp_path, str(path)) as address:  # which fails if the server lingers
        page = opened(browser, address)
        page.get_by_role("tab", name="Analyse").click()
        page.get_by_text("More options").click()
        page.select_option("#statistic", "hodges_lehmann")  # which takes long on any machine
        page.select_option("#n_resamples", "999999")
        sees(page, "#analysis_progress", re.compile(r"min|h left"))
    page.locator("#shiny-disconnected-overlay").wait_for(state="attached")
    page.context.close()


def test_names_stay_text_and_nothing_typed_is_run(page, tmp_path):
    touched, rng = tmp_path / "touched", np.random.default_rng(1)
    code = f"open({str(touched)!r}, 'w')"
    frame = pd.DataFrame(
        {code: rng.normal(size=30), NAME: rng.normal(size=30), "g": [NAME, "b"] * 15}
    )
    upload(page, "../<b>x</b>; rm.csv", frame.to_csv(index=False).encode())
    sees(page, "#preview th", NAME)
    analyse(page)
    page.select_option("#by", "g")
    sees(page, "#answer td", NAME)
    page.get_by_label("Regression").check()
    sees(page, "#answer td", code)
    assert shlex.split(page.text_content("#shell"))[2:4] == ["b>; rm.csv", f"`{NAME}` ~ `{code}`"]
    page.get_by_label("Estimate a statistic").check()
    page.select_option("#statistic", "expression")
    (script := tmp_path / "script.py").write_text(f"{code}\nf = sum")
    for typed in (code, f"{script}:f"):
        page.fill("#expression", "mean(g == 'b')")
        sees(page, "#shell", "mean(g ==")
        page.fill("#expression", typed)
        page.locator("#answer .alert-danger").wait_for()
    assert not touched.exists()
    assert page.title() == "bootjack"
    assert page.locator("img[src=x]").count() == 0


def test_tabs_share_nothing_and_the_disk_holds_nothing(page, browser, address, temporary):
    upload(page, "secret.csv", b"x\n1\n5\n2\n9\n4\n")
    analyse(page)
    other = page.context.new_page()
    other.goto(address)
    other.get_by_role("tab", name="Analyse").click()
    sees(other, "#answer", "no data yet")
    assert "secret" not in other.content()
    assert [path for path in temporary.rglob("*") if path.is_file()] == []


def test_a_file_over_the_limit_is_refused(page, tmp_path):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(50_000_001)
    page.set_input_files("input[type=file]", path)
    sees(page, "#preview .alert", "50 MB")


def test_a_long_run_shows_its_progress_and_is_cancelled(page):
    np.savetxt(rows := io.BytesIO(), np.random.default_rng(1).normal(size=100_000), "%.5f")
    upload(page, "many.txt", rows.getvalue())
    analyse(page)
    page.get_by_text("More options").click()
    page.select_option("#n_resamples", "999999")
    sees(page, "#analysis_progress", "left")
    page.click("#analysis_cancel")
    sees(page, "#answer", "cancelled")
    page.select_option("#n_resamples", "999")
    sees(page, "#answer", "; 999 resamples")


def test_learning(page):
    page.get_by_role("button", name="See how it works").click()
    sees(page, "#lesson_code", "expon")
    assert page.locator("#lesson img").count() == 4
    page.get_by_role("button", name="Heavy tails").click()
    page.select_option("#learn_scheme", "smoothed")
    page.uncheck("#shrink")
    exec(sees(page, "#lesson_code", re.compile("trimmed_mean.*shrink=False", re.S)), names := {})
    shown = page.locator("#lesson td").all_inner_texts()
    assert shown == names["result"].to_text().splitlines()[1].split()
    page.get_by_role("button", name="The uniform maximum").click()
    page.get_by_label("A hundred intervals").check()
    sees(page, "#lesson figcaption", "true maximum")
    # No resample passes the sample's maximum, which is below the truth.
    assert page.locator("#lesson figcaption").nth(1).inner_text().startswith("100 of 100 miss")


def test_a_phone_does_not_scroll_sideways_and_a_file_can_be_given(browser, tmp_path):
    with served(tmp_path, str(ROOT / "examples/data/simulated_trial.csv")) as address:
        page = opened(browser, address, viewport={"width": 360, "height": 700})
        for screen, sign in (
            ("Data", "#preview td"),
            ("Analyse", "#shell"),
            ("Learn", "#lesson td"),
        ):
            page.get_by_role("tab", name=screen).click()
            page.locator(sign).first.wait_for()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.context.close()
    assert list(tmp_path.iterdir()) == []


def test_strangers_are_refused(address):
    where = urlsplit(address)
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }

    def status(path, headers, method="GET"):
        connection = http.client.HTTPConnection(where.netloc)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    for path, kind, admitted in (
        ("", {}, 200),
        ("static/page.js", {}, 200),
        ("websocket/", upgrade, 101),
    ):
        assert status(where.path + path, kind | {"Origin": f"http://{where.netloc}"}) == admitted
        assert status(f"/{path}", kind) == 403
        assert status(f"{where.path[:-2]}./{path}", kind) == 403
        assert status(where.path + path, kind | {"Host": f"other.invalid:{where.port}"}) == 403
        for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
            assert status(where.path + path, kind | {"Origin": origin}) == 403
    assert status(f"{where.path}session/1/upload/1", {}, "POST") == 403
    assert where.hostname == "127.0.0.1"
    socket.create_server(("127.0.0.2", where.port)).close()  # it has not taken every address
