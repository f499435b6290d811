"""LibreTranslate's `/translate` and `/languages`, for the directions of one model."""

import logging
from collections.abc import Sequence
from hmac import compare_digest
from itertools import islice
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from regraft.base.errors import InputError
from regraft.documents.html_text import HtmlText
from regraft.realtext.translation import Translation
from regraft.serving.batcher import Abandoned, Batcher, PendingRequest
from regraft.serving.directions import ServedDirection, find_direction, list_languages
from regraft.serving.fields import FieldReader
from regraft.serving.limits import Limits

WEBLATE_TRIAL = {"q": ["test"], "source": "en", "target": "de"}
"""Weblate saves its settings only if this request succeeds, whichever languages the server has."""

log = logging.getLogger(__name__)


class Api:
    """With `raw`, the model is the bare one, and whatever it writes is delivered."""

    def __init__(
        self, directions: Sequence[ServedDirection], limits: Limits, key: str | None = None, raw: bool = False
    ) -> None:
        self.directions, self.limits, self.key, self._raw = directions, limits, key, raw
        self._batcher, self._reader, self._stopping = Batcher(), FieldReader(limits), False
        self.app = Starlette(
            routes=[Route("/translate", self._respond, methods=["POST"]), Route("/languages", self._languages)],
            exception_handlers={HTTPException: _refusal, Exception: _refusal},
        )

    async def stop(self) -> None:
        """Let the model finish its batch, and refuse all other requests."""
        self._stopping = True
        self._reader.give_up()
        await self._batcher.finish()

    async def _languages(self, _: Request) -> JSONResponse:
        """Weblate asks without its key."""
        return JSONResponse(list_languages(self.directions))

    async def _respond(self, request: Request) -> JSONResponse:
        try:
            return JSONResponse(await self._answer(request))
        except Abandoned:  # a client that has gone reads no answer
            if self._stopping:
                raise HTTPException(503, "The server is stopping.") from None
            raise HTTPException(408, "The request's body came too slowly.") from None
        except InputError as error:
            log.warning("error: %s", error)
            raise HTTPException(500, str(error)) from None

    async def _answer(self, request: Request) -> dict[str, Any]:
        async def is_abandoned() -> bool:
            return self._stopping or await request.is_disconnected()

        if self._stopping:
            raise Abandoned
        fields = await self._reader.read(request)
        self._check_key(fields.get("api_key"))
        texts = self._texts(fields.get("q"))
        direction = self._direction(fields)
        if self._batcher.unanswered >= self.limits.queue:
            raise HTTPException(429, f"The queue is full (--max-queue {self.limits.queue}).", {"Retry-After": "5"})
        pending = PendingRequest(direction.translate, texts, is_abandoned)
        translations = await self._translate(pending, fields.get("format") or "text")
        # Weblate takes an empty text for no translation. After an error status it would drop the other texts too.
        withheld = [translation.is_broken and not self._raw for translation in translations]
        answers: dict[str, list[Any]] = {
            "translatedText": ["" if held else each.text for each, held in zip(translations, withheld, strict=True)],
            "withheld": withheld,
            "confidence": [round(translation.confidence, 3) for translation in translations],
            "problems": [translation.problems for translation in translations],
        }
        if fields["source"] == "auto":  # nothing is detected, so nothing is claimed
            answers["detectedLanguage"] = [{"language": direction.codes[0], "confidence": 0}] * len(texts)
        return answers if isinstance(fields["q"], list) else {name: values[0] for name, values in answers.items()}

    async def _translate(self, pending: PendingRequest, text_format: object) -> list[Translation]:
        if text_format == "text":
            return await self._batcher.translate(pending)
        if text_format != "html":
            raise HTTPException(400, "format must be text or html.")
        pages = [HtmlText(text) for text in pending.texts]
        pending.texts = [text for page in pages for text in page.texts]
        outputs = iter(await self._batcher.translate(pending))
        return [page.filled(list(islice(outputs, len(page.texts)))) for page in pages]

    def _check_key(self, given: object) -> None:
        if self.key and not (isinstance(given, str) and compare_digest(given.encode(), self.key.encode())):
            raise HTTPException(403, "The api_key is wrong." if given else "This server needs an api_key.")

    def _texts(self, q: object) -> list[str]:
        texts: list[Any] = q if isinstance(q, list) else [q]
        limits = self.limits
        if not all(isinstance(text, str) for text in texts):
            raise HTTPException(400, "q must be a text or a list of texts.")
        if len(texts) > limits.texts:
            raise HTTPException(413, f"q has {len(texts):,} texts, and the limit is {limits.texts:,}.")
        if (size := sum(map(len, texts))) > limits.characters:
            raise HTTPException(413, f"q has {size:,} characters, and --max-characters is {limits.characters:,}.")
        return texts

    def _direction(self, fields: dict[str, Any]) -> ServedDirection:
        try:
            return find_direction(self.directions, fields.get("source"), fields.get("target"))
        except HTTPException:
            if WEBLATE_TRIAL.items() <= fields.items():
                return self.directions[0]
            raise


def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": "The translation failed. The server's output has the cause."}, 500)
