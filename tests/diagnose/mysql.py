"""MariaDB, or with DATABASES=conda MySQL."""

import re
import subprocess

from support.jaeger import eventually, free_ports

from diagnose.answer import Answer, Party
from diagnose.disks import own_drive
from diagnose.playing import Plot, scene
from diagnose.releases import SOURCE, server_program
from diagnose.stage import run

LOOK_UP = "SELECT note FROM shop.stock WHERE id = 2"
COUNT_UP = "UPDATE shop.stock SET count = count + 1 WHERE id = 1"
FILL = 'UPDATE shop.stock SET note = "secret" WHERE id = 1 # secret'


class Mysql:
    def __init__(self, stage, folder=None, number=1):
        self.stage, self.is_mysql = stage, SOURCE == "conda"
        inside, server = server_program(stage, "mysqld" if self.is_mysql else "mariadbd")
        data = (folder or stage.scratch) / f"mysql{number}"
        self.socket, (self.port,) = stage.scratch / f"mysql{number}.socket", free_ports(1)
        common = ["--no-defaults", "--user=root", f"--datadir={data}"]
        if self.is_mysql:
            run(server, *common, "--initialize-insecure")
        else:
            run(
                *inside,
                "mariadb-install-db",
                *common,
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            )
        options = [f"--socket={self.socket}", "--bind-address=127.0.0.1", f"--port={self.port}"]
        options += [
            f"--server-id={number}",
            "--log-bin=log",
            "--loose-mysqlx=OFF",
            "--sync-binlog=0",
        ]
        self.pid = stage.start(*inside, server, *common, *options, stderr=subprocess.DEVNULL).pid
        self.party = Party("the server", (self.pid,))
        eventually(self.socket.exists, timeout=60)
        if number == 1:
            self.query(
                "CREATE DATABASE shop;"
                "CREATE TABLE shop.stock (id int PRIMARY KEY, count int, note text);"
                "INSERT INTO shop.stock VALUES (1, 0, ''), (2, 0, '')"
            )

    def query(self, sql):
        return run(
            "mariadb", "--no-defaults", "-S", self.socket, "-u", "root", "--comments", "-Nse", sql
        )

    def client(self, name, rate, *statements, kind="sql", **options):
        return self.stage.client(name, rate, kind, "mysql", self.socket, *statements, **options)

    def replica(self):
        replica = Mysql(self.stage, number=2)
        change, word = ("REPLICATION SOURCE", "SOURCE") if self.is_mysql else ("MASTER", "MASTER")
        replica.query(
            f"CHANGE {change} TO {word}_HOST='127.0.0.1', {word}_PORT={self.port}, "
            f"{word}_USER='root'; START REPLICA"
        )
        eventually(lambda: "shop" in replica.query("SHOW DATABASES"))
        return replica


def blocked(mysql, script, victims, statement, state, idle=True):
    holder = mysql.client("holder", 50, *script, kind="script", when="once")
    session = mysql.stage.log("holder").with_suffix(".session").read_text()
    shows = (f"waitspan.holder.session={session}$", f"waitspan.state=Waiting for a {state} lock")
    # A tracer that attaches later can't know what an idle session last ran.
    shows_after = (
        "waitspan.holder.statement=" + re.escape(statement),
        f"waitspan.holder.idle_in_transaction={idle}",
    )
    owners = [Party("the holder's session", (mysql.pid,), known_as=f"session {session}$"), holder]
    bystanders = [*victims, mysql.client("reader", 50, "SELECT 7")]
    answer = Answer(
        ("peer",),
        owners,
        bystanders,
        shows=shows,
        shows_after=shows_after,
        says=f"session {session}",
    )
    return Plot([mysql.pid], answer)


@scene
def mysql_row_lock(stage):
    """A client updates a row, and idles before it commits."""
    mysql = Mysql(stage)
    victims = [mysql.client("writer", 5, COUNT_UP)]
    return blocked(
        mysql,
        ["BEGIN", FILL, "wait", "COMMIT"],
        victims,
        "UPDATE shop.stock SET note = ? WHERE",
        "row",
    )


@scene
def mysql_lock_timeout(stage):
    """The same, and the waiters give up after a second."""
    mysql = Mysql(stage)
    mysql.query("SET GLOBAL innodb_lock_wait_timeout = 1")
    victims = [mysql.client("writer", 2, COUNT_UP)]
    return blocked(
        mysql,
        ["BEGIN", FILL, "wait", "COMMIT"],
        victims,
        "UPDATE shop.stock SET note = ? WHERE",
        "row",
    )


@scene
def metadata_lock(stage):
    """A reader idles in its transaction, ALTER TABLE waits for it, and other readers for that."""
    mysql = Mysql(stage)
    alter = "ALTER TABLE shop.stock COMMENT 'secret'"
    victims = [
        mysql.client("migration", 50, "nap", alter, kind="script", when="once"),
        mysql.client("victim", 5, LOOK_UP),
    ]
    return blocked(
        mysql, ["BEGIN", LOOK_UP, "wait", "COMMIT"], victims, LOOK_UP.replace("2", "?"), "metadata"
    )


@scene
def named_lock(stage):
    """A session keeps a GET_LOCK(), and is in no transaction."""
    mysql = Mysql(stage)
    victims = [mysql.client("victim", 5, "SELECT GET_LOCK('secret', 60), RELEASE_LOCK('secret')")]
    script = ["SELECT GET_LOCK('secret', 60)", "wait", "SELECT RELEASE_LOCK('secret')"]
    return blocked(mysql, script, victims, "SELECT GET_LOCK(?, ?)", "metadata", idle=False)


@scene
def slow_commit(stage):
    """Statements commit to a drive that takes 60 ms over each request."""
    folder, drive = own_drive(stage)
    mysql = Mysql(stage, folder)
    clients = [
        mysql.client(
            "writer", 3, "INSERT INTO shop.stock VALUES (FLOOR(9 + RAND() * 1e9), 0, 'secret')"
        ),
        mysql.client("reader", 50, LOOK_UP),
    ]
    answer = Answer(
        ("disk",),
        [mysql.party],
        clients,
        50,
        reason="device",
        shows_after=("db.operation.name=INSERT",),
    )
    return Plot([mysql.pid], answer, drive.taking(60))
