"""The reasons beneath `network`, with a server on another host that is not traced."""

from diagnose.answer import Answer, Party
from diagnose.network import two_hosts
from diagnose.playing import Plot, scene
from diagnose.programs import ROOT, start, threads
from diagnose.stage import program

PORT = 7000


def asking(stage, work, reason, drops=None, slow_ms=150):
    near, far = stage.enter_context(two_hosts())
    server = stage.actor(*far.inside, program("remote"), "serve", work, far.address, PORT)
    stage.enter_context(near.interrupted_by(server))
    pid = start(stage, "remote", work, far.address, PORT, inside=near.inside)
    owners = [Party("the server", (server,), known_as=far.address)]
    causes = ("network",) if reason != "none" else ("network", "peer", "unknown")
    answer = Answer(causes, owners, threads(pid, "reader", "pacer"), slow_ms, reason=reason)
    loss = (
        [{"questions": far, "replies": near}[drops].dropping([PORT], data_only=True)]
        if drops
        else []
    )
    return Plot([pid], answer, *loss, options=ROOT)


@scene
def slow_server(stage):
    """The control: the server takes 300 ms, and the network is well. It has no reason."""
    return asking(stage, "slow", "none")


@scene
def lost_questions(stage):
    """Our packets are lost."""
    return asking(stage, "plain", "retransmit", drops="questions")


@scene
def lost_replies(stage):
    """The replies are lost, of which our side has no sign."""
    return asking(stage, "plain", "none", drops="replies")


@scene
def full_window(stage):
    """The server reads slowly."""
    return asking(stage, "large", "receive_window")


@scene
def nagle(stage):
    """The second half of a question waits for a delayed acknowledgement of the first."""
    return asking(stage, "split", "nagle", slow_ms=30)


@scene
def full_backlog(stage):
    """The server accepts no connection."""
    return asking(stage, "connect", "connect")


@scene
def lost_replies_at_server(stage):
    """The server is traced in place of its client. No request lasts long there."""
    near, far = stage.enter_context(two_hosts())
    server = stage.actor(*far.inside, program("remote"), "serve", "plain", far.address, PORT)
    start(stage, "remote", "plain", far.address, PORT, inside=near.inside)
    answer = Answer(
        (), [Party("the server", (server,))], [], says=f"lost packets to {near.address}"
    )
    return Plot([server], answer, near.dropping([PORT], data_only=True))
