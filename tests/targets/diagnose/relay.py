"""relay.py PORT:BACKEND...: one event loop that passes bytes to each port's backend and back."""

import asyncio
import functools
import sys


async def pump(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()


async def relay(backend, reader, writer):
    answers, questions = await asyncio.open_connection("127.0.0.1", backend)
    await asyncio.gather(pump(reader, questions), pump(answers, writer))


async def main():
    for pair in sys.argv[1:]:
        port, backend = map(int, pair.split(":"))
        await asyncio.start_server(functools.partial(relay, backend), "127.0.0.1", port)
    print("ready", flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
