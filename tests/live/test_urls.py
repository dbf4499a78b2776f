import pytest
from hypothesis import given
from hypothesis import strategies as st

from soccer_trt import DataError
from soccer_trt.media.urls import is_url, parse_urls

# Every letter of a secret is Q, which no message holds.
secrets = st.lists(st.sampled_from(["Q", "QQ", *"@:/?#&=%;[] .", "://"]), min_size=1, max_size=6).map("".join)


@given(st.sampled_from(["rtsp://", "RTSP://", "left=https://", "rtsp:/", "rtps://", " udp://"]), secrets, secrets)
def test_no_part_of_a_secret_reaches_a_name_or_a_message(start, password, token):
    source = f"{start}Q:{password}@camera:554/{token}?key={token}"
    assert is_url(source)
    try:
        (url,) = parse_urls([source])
    except DataError as error:
        assert "Q" not in str(error)
    else:
        assert url.name == "left" or url.name.endswith("://camera:554")
        assert "Q" not in repr(url)


def test_names_tell_streams_apart():
    urls = parse_urls(["rtsp://nvr/1", "goal=rtsp://nvr/2", "rtsp://nvr/3", "udp://@239.0.0.1:5000", "tcp://[::1]:9"])
    assert [url.name for url in urls] == [
        "rtsp://nvr#1",
        "goal",
        "rtsp://nvr#3",
        "udp://239.0.0.1:5000",
        "tcp://[::1]:9",
    ]
    assert urls[1].secret == "rtsp://nvr/2"


@pytest.mark.parametrize("name", ["match.mp4", "http_dump/*.ts", "a=b.mp4", "no-tcp:1.mp4"])
def test_a_path_is_no_url(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "no-tcp:1.mp4").touch()
    assert not is_url(name)


@pytest.mark.parametrize(
    "arguments",
    [
        ("detect", "match.mp4", "rtsp://Q:Q@127.0.0.1/Q"),
        ("detect", "Q:Q@127.0.0.1/Q"),
        ("detect", "srt://127.0.0.1:9?passphrase=Q"),
        ("detect", "rtsp://Q:Q@127.0.0.1/Q", "--render", "out.mp4"),
        ("batch", "rtsp://Q:Q@127.0.0.1/Q", "-o", "out"),
        ("bench", "--source", "rtsp://Q:Q@127.0.0.1/Q"),
    ],
)
def test_a_refusal_does_not_echo_the_url(cli, tiny_artefact, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*arguments, *([] if arguments[0] == "bench" else ["--model"]), tiny_artefact)
    assert status != 0
    assert "URL" in err or "stream" in err
    assert "Q" not in out + err
