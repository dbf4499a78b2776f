"""`soccer-trt detect URL`, against servers on loopback."""

import csv
import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time

import pytest

from clips import panning, write_video
from soccer_trt import Engine
from soccer_trt.media import streams
from stream_servers import TS_PACKET, in_turn, pieces, playlist, rtsp_camera, serving, transport_stream, web

LOGIN, SECRETS = "operator:hunter2", ("operator", "hunter2", "pathkey", "querytoken")
REAL_PATIENCE = streams._PATIENCE


@pytest.fixture(autouse=True)
def direct_and_patient(monkeypatch):
    """So that a busy machine drops no frames."""
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setattr(streams, "_PATIENCE", 1000)
    monkeypatch.setattr(streams, "_LONGEST_DELAY", 1000)


@pytest.fixture
def detect(cli, tiny_artefact):
    def run(*arguments, give_up=0):
        status, out, err = cli("detect", *arguments, "--model", tiny_artefact, "--give-up", give_up)
        assert not [secret for secret in SECRETS if secret in out + err]
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


def secret_url(scheme, address, login=LOGIN, suffix=""):
    return f"{scheme}://{login}@{address}/pathkey{suffix}?token=querytoken"


def assert_accounted_for(records):
    assert [record["frame"] for record in records] == [
        sum(earlier["dropped"] + 1 for earlier in records[: place + 1]) - 1 for place in range(len(records))
    ]


def assert_as_the_file(records, detect, path):
    expected = {record["time"]: record["detections"] for record in detect(path)[1]}
    assert any(expected.values())
    assert [record["detections"] for record in records] == [expected[record["time"]] for record in records]


def slow_engine(monkeypatch, seconds):
    submit = Engine.submit
    monkeypatch.setattr(Engine, "submit", lambda *given: time.sleep(seconds) or submit(*given))


def test_reconnects_and_survives_changes_of_size(detect, tmp_path):
    (first := tmp_path / "first.ts").write_bytes(transport_stream(10))
    second = transport_stream(10, 128, 72) + transport_stream(10, 96, 96, start=10)
    with serving(in_turn(first.read_bytes(), second)) as address:
        status, records, err = detect(f"tcp://{address}", give_up=1)
    assert list(dict.fromkeys((r["width"], r["height"]) for r in records)) == [(64, 48), (128, 72), (96, 96)]
    assert [record["frame"] for record in records] == list(range(30))
    assert_as_the_file([record for record in records if record["width"] == 64], detect, first)
    assert [record["gap"] > 0 for record in records].count(True) == 1
    events = ["signal lost at frame 10", "signal restored at frame 10", "from 64x48 to 128x72", "to 96x96", "gave up"]
    assert sorted(events, key=err.index) == events
    assert status == 1


def test_a_live_stream_drops_and_counts_when_the_engine_is_slow(detect, monkeypatch):
    monkeypatch.setattr(streams, "_PATIENCE", REAL_PATIENCE)
    slow_engine(monkeypatch, 0.1)
    with serving(in_turn(transport_stream(25))) as address:
        _, records, err = detect(f"tcp://{address}")
    assert len(records) < 25 == records[-1]["frame"] + 1
    assert_accounted_for(records)
    assert f"Frames: {len(records)}. Dropped: {25 - len(records)}." in err


def test_slow_decoding_jumps_to_key_frames(detect, monkeypatch, tmp_path):
    picture_maker, path = streams.picture_maker, tmp_path / "sent.ts"
    path.write_bytes(transport_stream(40))
    monkeypatch.setattr(streams, "_LONGEST_DELAY", 0.1)
    monkeypatch.setattr(streams, "picture_maker", lambda s: lambda frame: time.sleep(0.1) or picture_maker(s)(frame))
    with serving(in_turn(path.read_bytes())) as address:
        _, records, err = detect(f"tcp://{address}")
    assert 1 < len(records) < 25
    assert f"Dropped: {40 - len(records)}." in err
    assert all(record["frame"] == round(25 * record["time"]) for record in records)
    assert_accounted_for(records)
    assert_as_the_file(records, detect, path)


def test_a_slow_start_is_no_loss_of_signal(detect):
    with serving(lambda reader, send: time.sleep(2.1) or send(transport_stream(5))) as address:
        _, records, err = detect(f"tcp://{address}")
    assert [record["gap"] for record in records] == [0] * 5
    assert "restored" not in err


def test_damage_in_a_live_stream_is_counted_and_passed(detect):
    data = transport_stream(20, 320, 240)
    middle = len(data) // TS_PACKET // 2 * TS_PACKET
    with serving(in_turn(data[3 * TS_PACKET : middle] + data[middle + 3 * TS_PACKET :])) as address:
        _, records, _ = detect(f"tcp://{address}")
    assert sum(record["dropped"] for record in records) > 0
    assert records[-1]["time"] == pytest.approx(19 / 25)
    assert_accounted_for(records)


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_a_file_behind_a_url_never_drops_and_ends(detect, tmp_path, monkeypatch, suffix):
    options = {"movflags": "faststart"} if suffix == ".mp4" else None
    path = write_video(tmp_path / f"match{suffix}", panning(12), options=options)
    with serving(web({f"/pathkey{suffix}": path.read_bytes()}, LOGIN)) as address, monkeypatch.context() as patch:
        slow_engine(patch, 0.05)
        status, records, _ = detect(secret_url("http", address, suffix=suffix))
    assert (status, [record["frame"] for record in records]) == (0, list(range(12)))
    assert {record["source"] for record in records} == {f"http://{address}"}
    assert_as_the_file(records, detect, path)


def test_a_download_that_is_cut_off_keeps_its_frames_and_fails(detect):
    data = transport_stream(50)
    with serving(web({"/pathkey": data}, cut=len(data) // 2 // TS_PACKET * TS_PACKET)) as address:
        status, records, err = detect(secret_url("http", address))
    assert status == 1
    assert f"cut off after {len(records)} frames" in err
    assert 10 < len(records) < 50


@pytest.mark.parametrize("missing", [None, "/1.ts", "/2.ts"])
def test_a_finished_playlist_needs_every_segment(detect, missing):
    files = {f"/{number}.ts": transport_stream(25, start=25 * number) for number in range(3)}
    files["/pathkey.m3u8"] = playlist(list(files), 1, finished=True)
    files.pop(missing, None)
    with serving(web(files)) as address:
        status, records, _ = detect(secret_url("http", address, suffix=".m3u8"))
    assert (status, len(records)) == ((1, 50) if missing else (0, 75))


def test_a_stale_playlist_is_not_played_again_and_a_finished_one_ends(detect, monkeypatch):
    monkeypatch.setattr(streams, "_LONGEST_PAUSE", 1)
    files = {f"/{number}.ts": transport_stream(25, start=25 * number) for number in range(2)}
    names, opened, open_stream = list(files), [], streams.StreamReader._open

    def counting(reader):
        opened.append(1)
        files["/live.m3u8"] = playlist(names, 1, finished=len(opened) > 2)
        return open_stream(reader)

    monkeypatch.setattr(streams.StreamReader, "_open", counting)
    with serving(web(files)) as address:
        status, records, err = detect(f"http://{address}/live.m3u8", give_up=30)
    assert (status, len(opened)) == (0, 3)
    assert 48 <= len(records) <= 50  # FFmpeg holds the last frames back until more data comes.
    assert "restored" not in err


def test_a_playlist_cannot_read_a_local_file(detect, tmp_path):
    (local := tmp_path / "local.ts").write_bytes(transport_stream(25))
    with serving(web({"/a.m3u8": playlist([local.as_uri()], 1, finished=True)})) as address:
        assert detect(f"http://{address}/a.m3u8")[:2] == (1, [])


def test_one_camera_with_a_wrong_password_leaves_the_other_running(detect):
    with serving(rtsp_camera(transport_stream(25), LOGIN)) as good, serving(rtsp_camera(b"", "other:other")) as bad:
        status, records, err = detect("left=" + secret_url("rtsp", good), secret_url("rtsp", bad))
    assert status == 1
    assert f"rtsp://{bad}: cannot be opened (Server returned 401" in err
    assert {record["source"] for record in records} == {"left"}
    assert records[-1]["frame"] >= 20


def test_udp_is_joined_part_way(detect, monkeypatch):
    monkeypatch.setattr(streams, "_STALL_SECONDS", 1)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    data, open_stream = transport_stream(40), streams.StreamReader._open

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for piece in pieces(data)[1:]:
                time.sleep(0.03)
                sender.sendto(piece, ("127.0.0.1", port))

    sender = threading.Thread(target=send)
    monkeypatch.setattr(streams.StreamReader, "_open", lambda reader: sender.start() or open_stream(reader))
    _, records, err = detect(f"udp://127.0.0.1:{port}?localaddr=127.0.0.1")
    sender.join()
    assert records[0]["time"] > 0
    assert records[-1]["time"] > 1.4
    assert "signal lost" in err


def self_signed(certificate):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    key = certificate.with_suffix(".key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    return tls


def test_a_playlists_segments_come_only_from_a_trusted_server(detect, tmp_path, monkeypatch):
    known, unknown = self_signed(tmp_path / "known.pem"), self_signed(tmp_path / "unknown.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "known.pem"))
    with serving(web({"/0.ts": transport_stream(25)}), unknown) as store:
        listing = playlist([f"https://{store.replace('127.0.0.1', 'localhost')}/0.ts"], 1, finished=True)
        with serving(web({"/a.m3u8": listing}), known) as address:
            status, records, err = detect(f"https://{address.replace('127.0.0.1', 'localhost')}/a.m3u8")
    assert (status, records) == (1, [])
    assert "/etc/pki/tls/cert.pem" in err


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_a_password_goes_only_to_a_trusted_server(detect, tmp_path, monkeypatch, scheme):
    tls = self_signed(certificate := tmp_path / "certificate.pem")
    data = transport_stream(25)
    with serving(web({"/pathkey": data}, LOGIN) if scheme == "https" else rtsp_camera(data, LOGIN), tls) as address:
        url = secret_url(scheme, address.replace("127.0.0.1", "localhost"))
        status, records, err = detect(url)
        assert (status, records) == (1, [])
        assert "SSL_CERT_FILE" in err
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert detect(url)[1]


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp", "http", "tcp"])
def test_a_server_that_hangs_up_leaves_earlier_results(detect, tmp_path, scheme):
    (output := tmp_path / "out.jsonl").write_text("earlier")
    with serving(in_turn()) as address:
        status, _, err = detect(secret_url(scheme, address), "-o", output)
    assert (status, output.read_text()) == (1, "earlier")
    assert f"{scheme}://{address}: cannot be opened" in err


@pytest.mark.parametrize(
    ("stop", "name", "status"),
    [(signal.SIGINT, "out.csv", 0), (signal.SIGTERM, "out.jsonl", 0), (signal.SIGKILL, "out.jsonl", -9)],
)
def test_stopping_the_command_loses_nothing_and_no_secret_is_left(tiny_artefact, tmp_path, stop, name, status):
    output = tmp_path / name
    with serving(rtsp_camera(transport_stream(25), LOGIN, linger=4)) as address:
        command = [sys.executable, "-c", "from soccer_trt.cli.main import main; main()", "detect"]
        command += [secret_url("rtsp", address), "--model", tiny_artefact, "-o", output]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            said = ""
            while "signal lost" not in said and (line := process.stdout.readline()):
                said += line
            process.send_signal(stop)
            said += process.stdout.read()
    lines = output.read_text().splitlines()
    records = list(csv.DictReader(lines)) if name.endswith("csv") else list(map(json.loads, lines))
    assert f"signal lost at frame {int(records[-1]['frame']) + 1}: no frame for 2 s" in said
    assert (process.returncode, list(tmp_path.iterdir())) == (status, [output])
    assert not [secret for secret in (*SECRETS, "Traceback", "Warning") if secret in said + output.read_text()]
