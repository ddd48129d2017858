"""Scripted replies that the general model tells apart, and short ways to ask for them."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.upstream import Reply

QUESTION = [{"role": "user", "content": "What is 2 + 2?"}]
GOOD = Reply(text="2 + 2 = 4, so the answer is 4.")
BAD = Reply(text="2 + 2 = 5, and so the", finish_reason="length", logprobs=-2.0)
LARGE = Reply(text="The large model says that the answer is 4.")


def by_prompt(body):
    """For an upstream: a bad draft where the prompt starts with `bad`."""
    return BAD if body["messages"][-1]["content"].startswith("bad") else GOOD


def ask(client, content=None, **fields):
    messages = [{"role": "user", "content": content}] if content else QUESTION
    return client.chat.completions.create(**{"model": "veroic", "messages": messages} | fields)


def stream(client, content=None, **fields):
    return list(ask(client, content, stream=True, **fields))


def text_of(chunks, index=0):
    deltas = [choice.delta for chunk in chunks for choice in chunk.choices if choice.index == index]
    return "".join(delta.content or "" for delta in deltas)


def verdict(reply):
    """The route and the reason of a completion, or of a list of chunks."""
    report = (reply[-1] if isinstance(reply, list) else reply).veroic
    return report["route"], report["reason"]


def at_once(function, arguments, concurrency=50):
    with ThreadPoolExecutor(concurrency) as pool:
        return list(pool.map(function, arguments))
