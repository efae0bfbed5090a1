"""A scripted model with a context of its own, which counts tokens as servers do."""

from tests.support.model_server import Answer, Failure

BYTES_A_TOKEN = 4


class Limited:
    """`read` holds the text of each request that it read whole. With `cuts`, it drops a long one's start."""

    def __init__(self, context_tokens, reply=lambda _text: "ALL_CLEAR", cuts=False):
        self.context_tokens, self.reply, self.cuts = context_tokens, reply, cuts
        self.read = []

    def __call__(self, request):
        tokens = len((request.system + request.text).encode()) // BYTES_A_TOKEN
        if tokens > self.context_tokens:
            cut = Answer("ALL_CLEAR", usage=(self.context_tokens, 5))
            return cut if self.cuts else Failure(400, code="context_length_exceeded")
        reply = self.reply(request.text)
        if isinstance(reply, Failure):
            return reply
        self.read.append(request.text)
        return Answer(reply, usage=(tokens, 5))
