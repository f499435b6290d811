"""LibreTranslate's `/translate` and `/languages`, for one direction of one model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from hmac import compare_digest
from itertools import islice
from typing import Any, TypeGuard

from langcodes import Language
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from regraft.base.errors import InputError
from regraft.base.language_codes import weblate_code
from regraft.base.languages import code_of, is_bare, reads, serves
from regraft.realtext.translation import Translation
from regraft.serving.arrivals import Arrivals
from regraft.serving.batcher import Abandoned, Batcher, Translate
from regraft.serving.fields import read_fields
from regraft.serving.html_text import HtmlText
from regraft.serving.limits import Limits

WEBLATE_TRIAL = {"q": ["test"], "source": "en", "target": "de"}
"""Weblate saves its settings only if this request succeeds, whichever languages the server has."""

log = logging.getLogger(__name__)


class Api:
    """With `raw`, the model is the bare one, and whatever it writes is delivered."""

    def __init__(
        self, translate: Translate, source: str, target: str, limits: Limits, key: str | None = None, raw: bool = False
    ) -> None:
        self.source, self.target, self.limits, self.key = weblate_code(source), weblate_code(target), limits, key
        self._languages_of_model, self._raw = (source, target), raw
        self._batcher, self._arrivals, self._unanswered, self._stopping = Batcher(translate), Arrivals(limits), 0, False
        self.app = Starlette(
            routes=[Route("/translate", self._respond, methods=["POST"]), Route("/languages", self._languages)],
            exception_handlers={HTTPException: _refusal, Exception: _refusal},
        )

    async def stop(self) -> None:
        """Let the model finish its batch, and refuse all other requests."""
        self._stopping = True
        self._arrivals.give_up()
        await self._batcher.finish()

    async def _languages(self, _: Request) -> JSONResponse:
        """Weblate asks without its key, and wants to find both languages listed."""
        targets = {self.target: [], self.source: [self.target]}
        return JSONResponse([{"code": code, "name": _name(code), "targets": targets[code]} for code in sorted(targets)])

    async def _respond(self, request: Request) -> JSONResponse:
        try:
            return JSONResponse(await self._answer(request))
        except (Abandoned, ClientDisconnect):  # a client that has gone reads no answer
            raise HTTPException(503, "The server is stopping.") from None
        except InputError as error:
            log.warning("error: %s", error)
            raise HTTPException(500, str(error)) from None

    async def _answer(self, request: Request) -> dict[str, Any]:
        fields = await self._read(request)
        self._check_key(fields.get("api_key"))
        texts = self._texts(fields.get("q"))
        if not WEBLATE_TRIAL.items() <= fields.items():
            self._check_languages(fields.get("source"), fields.get("target"))
        with self._place_in_queue():
            translations = await self._translate(texts, fields.get("format") or "text", request)
        # Weblate takes an empty text for no translation. After an error status it would drop the other texts too.
        withheld = [translation.is_broken and not self._raw for translation in translations]
        answers: dict[str, list[Any]] = {
            "translatedText": ["" if held else each.text for each, held in zip(translations, withheld, strict=True)],
            "withheld": withheld,
            "confidence": [round(translation.confidence, 3) for translation in translations],
            "problems": [translation.problems for translation in translations],
        }
        if fields["source"] == "auto":  # nothing is detected, so nothing is claimed
            answers["detectedLanguage"] = [{"language": self.source, "confidence": 0}] * len(texts)
        return answers if isinstance(fields["q"], list) else {name: values[0] for name, values in answers.items()}

    async def _read(self, request: Request) -> dict[str, Any]:
        if self._stopping:
            raise Abandoned
        try:
            async with self._arrivals.deadline():
                return await read_fields(request, self.limits)
        except TimeoutError:
            raise Abandoned if self._stopping else HTTPException(408, "The request's body came too slowly.") from None

    @contextmanager
    def _place_in_queue(self) -> Iterator[None]:
        if self._unanswered >= self.limits.queue:
            raise HTTPException(429, f"The queue is full (--max-queue {self.limits.queue}).", {"Retry-After": "5"})
        self._unanswered += 1
        try:
            yield
        finally:
            self._unanswered -= 1

    async def _translate(self, texts: list[str], text_format: object, request: Request) -> list[Translation]:
        async def is_abandoned() -> bool:
            return self._stopping or await request.is_disconnected()

        if text_format == "text":
            return await self._batcher.translate(texts, is_abandoned)
        if text_format != "html":
            raise HTTPException(400, "format must be text or html.")
        pages = [HtmlText(text) for text in texts]
        outputs = iter(await self._batcher.translate([text for page in pages for text in page.texts], is_abandoned))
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

    def _check_languages(self, source: object, target: object) -> None:
        own_source, own_target = self._languages_of_model
        is_read = source == "auto" or (_is_label(source) and reads(own_source, source))
        # OmegaT sends neither a script nor a region, so a bare code stands for the model's.
        is_served = _is_label(target) and (reads if is_bare(target) else serves)(own_target, target)
        if not (is_read and is_served):
            raise HTTPException(400, f"This server translates only from source={self.source} to target={self.target}.")


def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": "The translation failed. The server's output has the cause."}, 500)


def _name(code: str) -> str:
    tag = code_of(code)
    return Language.get(tag, normalize=False).display_name() if tag else code


def _is_label(given: object) -> TypeGuard[str]:
    return isinstance(given, str) and len(given) <= 50
