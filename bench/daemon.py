"""The daemon beside rspamd and spamd, and under a long load. See docs/benchmarks.md."""

import argparse
import base64
import json
import os
import random
import signal
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import load
import peers
from fixtures import clients, hamsift, memory, read_corpus, servers

from hamsift import Filter, Selection
from hamsift.mail.extract import extract
from hamsift.mail.identity import identify

CONNECTIONS, ROUNDS, MESSAGES = 64, 3, 30_000
SOAK_MESSAGES, SOAK_CONNECTIONS, LESSONS_A_SECOND = 200_000, 200, 10
BATCH = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder with an index")
    parser.add_argument("--tables", nargs="+", choices=["rates", "soak"], default=["rates", "soak"])
    parser.add_argument("--peers", nargs="*", default=["rspamd", "spamd"])
    arguments = parser.parse_args()
    mail = read_corpus(arguments.corpus)
    taught, raws = mail[::2], [raw for _, raw, _ in mail[1::2]]
    random.Random(1).shuffle(raws)  # an index may list all the heavy mail together
    with servers.open_folder() as folder:
        with Filter(folder / "home") as spam_filter:
            spam_filter.learn_many(one[1:] for one in taught)
        token = hamsift(folder / "home", "token", "add", "bench", "--admin")["token"]
        options = [
            part for name in ("milter", "spamd", "http") for part in (f"--{name}", folder / name)
        ]
        with servers.Daemon(folder / "home", *options, listeners=()) as daemon:
            tables = {
                "rates": rates(folder, token, taught, raws, arguments.peers),
                "soak": soak(folder, token, daemon, raws),
            }
            for name in arguments.tables:
                for line in tables[name]:
                    print(line, flush=True)


def expect(mark: bytes, _: int, reply: bytes) -> None:
    if mark not in reply:
        raise RuntimeError(f"a wrong reply: {reply[:300]!r}")


def milter(folder: Path, raws: list[bytes]) -> load.Target:
    """A connection for each message, as from a mail server whose clients each send one."""
    bare = (raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw for raw in raws)
    opening = clients.NEGOTIATION + clients.greeting()
    talks = [opening + clients.milter_frames(raw) + clients.frame(b"Q") for raw in bare]
    return load.Target(f"{folder}/milter", talks, lambda _: False)


def rates(
    folder: Path, token: str, taught: list, raws: list[bytes], names: list[str]
) -> Iterator[str]:
    groups = [raws[at : at + BATCH] for at in range(0, len(raws) - BATCH, BATCH)]
    batches = [
        json.dumps({"messages": [base64.b64encode(r).decode() for r in g]}).encode() for g in groups
    ]
    batched = load.http(f"{folder}/http", "/v1/check/batch", batches, token)
    # Each has its target, the mark of a good reply, its messages a round, and those a request.
    jobs = {
        "hamsift spamd": (load.spamd(f"{folder}/spamd", raws), b"Spam: ", MESSAGES, 1),
        "hamsift HTTP": (
            load.http(f"{folder}/http", "/v1/check", raws, token),
            b"200 OK",
            MESSAGES,
            1,
        ),
        "hamsift HTTP, in batches": (
            batched._replace(is_whole=lambda r: r.endswith(b"]}")),
            b"200 OK",
            MESSAGES,
            BATCH,
        ),
        "hamsift milter": (milter(folder, raws), b"X-Spam-Status", MESSAGES, 1),
    }
    with ExitStack() as stack:
        if "rspamd" in names:
            rspamd = stack.enter_context(peers.rspamd())
            rspamd.learn([one[0] for one in taught], [one[2] == "spam" for one in taught])
            jobs["rspamd"] = (load.http(rspamd.scanner, "/checkv2", raws), b"200 OK", MESSAGES, 1)
        if "spamd" in names:
            target = load.spamd(
                stack.enter_context(peers.spamassassin()), raws[:: len(raws) // 300]
            )
            jobs["spamd -L"] = (target, b"Spam: ", 300, 1)

        def rate(target: load.Target, mark: bytes, messages: int, each: int) -> float:
            clients_at_once = CONNECTIONS if each == 1 and messages == MESSAGES else 4
            return (
                each
                * load.run(target, messages // each, clients_at_once, partial(expect, mark)).rate
            )

        rounds = [{name: rate(*job) for name, job in jobs.items()} for _ in range(ROUNDS)]
    top = {name: statistics.median(one[name] for one in rounds) for name in jobs}
    yield "| Server | Messages a second | x rspamd | x spamd | Alone, ms | At half: p50, p99 |"
    yield "|---|---|---|---|---|---|"
    for name, (target, mark, _, each) in jobs.items():
        cells = [
            f"{top[name] / top[peer]:.1f}" if peer in top else "" for peer in ("rspamd", "spamd -L")
        ]
        if name.startswith("hamsift") and each == 1:
            alone = load.run(target, 2_000, 1, partial(expect, mark)).waits
            runs = [
                load.run(target, MESSAGES, 200, partial(expect, mark), top[name] / 2).waits
                for _ in range(ROUNDS)
            ]
            half = (
                1000 * statistics.median(waits[int(share * len(waits))] for waits in runs)
                for share in (0.5, 0.99)
            )
            cells += [f"{1000 * statistics.median(alone):.2f}", "{:.1f}, {:.1f}".format(*half)]
        yield f"| {name} | {top[name]:,.0f} | {' | '.join(cells)} |"


def soak(folder: Path, token: str, daemon: "servers.Daemon", raws: list[bytes]) -> Iterator[str]:
    """A reply is wrong if it is about another message, or contradicts a clear earlier verdict."""
    with Filter(folder / "home") as spam_filter:
        clear = [(raw, v) for raw, v in zip(raws, spam_filter.check_many(raws), strict=True)]
    marks = [identify(raw, extract(raw)).hex().encode() for raw in raws]
    wrong = answered = 0
    acknowledged: list[bytes] = []
    sizes: list[float] = []
    done = threading.Event()

    def check(number: int, reply: bytes) -> None:
        nonlocal wrong, answered
        log_odds, spam = clear[number][1].log_odds, b"Spam: True" in reply
        wrong += marks[number] not in reply or (log_odds < -3 if spam else log_odds > 10)
        answered += 1
        if answered % (SOAK_MESSAGES // 10) == 0:
            sizes.append(memory(daemon))
        if answered == SOAK_MESSAGES // 2:
            os.kill(daemon.children()[0], signal.SIGKILL)

    def teach() -> None:
        for raw, verdict in clear[:: max(len(clear) // 3_000, 1)]:
            if done.wait(1 / LESSONS_A_SECOND):
                return
            target = load.http(
                f"{folder}/http",
                f"/v1/learn/{'spam' if verdict.log_odds > 0 else 'ham'}",
                [raw],
                token,
            )
            load.run(target, 1, 1, partial(expect, b"200 OK"))
            acknowledged.append(raw)

    teacher = threading.Thread(target=teach)
    teacher.start()
    result = load.run(
        load.spamd(f"{folder}/spamd", raws, b"REPORT"), SOAK_MESSAGES, SOAK_CONNECTIONS, check
    )
    done.set()
    teacher.join()
    with Filter(folder / "home") as spam_filter:
        wanted = (Selection(identity=identify(raw, extract(raw)).hex()) for raw in acknowledged)
        lost = sum(not spam_filter.lessons(one, 1) for one in wanted)
    time.sleep(1)
    yield (
        f"\n{SOAK_MESSAGES:,} messages over {SOAK_CONNECTIONS} connections,"
        f" {result.rate:,.0f} a second: {wrong} wrong replies,"
        f" {result.dropped} sent again after the kill; {len(acknowledged)} lessons, {lost} lost;"
        f" verify: {hamsift(folder / 'home', 'verify')['ok']}"
    )
    metrics: list[bytes] = []
    asking = load.Target(f"{folder}/http", [b"GET /metrics HTTP/1.0\r\n\r\n"], lambda _: False)
    load.run(asking, 1, 1, lambda _, reply: metrics.extend(reply.splitlines()))
    yield next(line.decode() for line in metrics if line.startswith(b"hamsift_unrecorded_total"))
    yield "Megabytes after each tenth: " + ", ".join(f"{size:.0f}" for size in sizes)


if __name__ == "__main__":
    main()
