"""LibreTranslate's `/translate` and `/languages`, for one direction of one model."""

import logging
from hmac import compare_digest
from itertools import islice
from typing import Any

from langcodes import Language
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from regraft.base.errors import InputError
from regraft.base.languages import NO_FIT, fit, language_of
from regraft.realtext.translation import Translation
from regraft.serving.batcher import Abandoned, Batcher, Translate
from regraft.serving.fields import read_fields
from regraft.serving.html_text import HtmlText
from regraft.serving.limits import Limits

WEBLATE_TRIAL = {"q": ["test"], "source": "en", "target": "de"}
"""Weblate saves its settings only if this request succeeds, whichever languages the server has."""

log = logging.getLogger(__name__)


class Api:
    def __init__(self, translate: Translate, source: str, target: str, limits: Limits, key: str | None = None) -> None:
        self.source, self.target, self.key, self.stopping = _public_code(source), _public_code(target), key, False
        self._batcher, self._limits, self._unanswered = Batcher(translate), limits, 0
        self.app = Starlette(
            routes=[Route("/translate", self._admit, methods=["POST"]), Route("/languages", self._languages)],
            exception_handlers={HTTPException: _refusal, Exception: _refusal},
        )

    async def _languages(self, _: Request) -> JSONResponse:
        """Weblate asks without its key, and wants to find both languages listed."""
        targets = {self.target: [], self.source: [self.target]}
        return JSONResponse([{"code": code, "name": _name(code), "targets": targets[code]} for code in sorted(targets)])

    async def _admit(self, request: Request) -> JSONResponse:
        """Give the request a place in the queue before any of its body is read."""
        if self._unanswered >= self._limits.queue:
            raise HTTPException(429, f"The queue is full (--max-queue {self._limits.queue}).", {"Retry-After": "5"})
        self._unanswered += 1
        try:
            return JSONResponse(await self._answer(request))
        except (Abandoned, ClientDisconnect):  # a client that has gone reads no answer
            raise HTTPException(503, "The server is stopping.") from None
        except InputError as error:
            log.warning("error: %s", error)
            raise HTTPException(500, str(error)) from None
        finally:
            self._unanswered -= 1

    async def _answer(self, request: Request) -> dict[str, Any]:
        fields = await read_fields(request, self._limits)
        self._check_key(fields.get("api_key"))
        texts = self._texts(fields.get("q"))
        if not WEBLATE_TRIAL.items() <= fields.items():
            self._check_languages(fields.get("source"), fields.get("target"))
        translations = await self._translate(texts, fields.get("format") or "text", request)
        answers: dict[str, list[Any]] = {
            "translatedText": [translation.text for translation in translations],
            "confidence": [round(translation.confidence, 3) for translation in translations],
            "problems": [translation.problems for translation in translations],
        }
        if fields["source"] == "auto":  # nothing is detected, so nothing is claimed
            answers["detectedLanguage"] = [{"language": self.source, "confidence": 0}] * len(texts)
        return answers if isinstance(fields["q"], list) else {name: values[0] for name, values in answers.items()}

    async def _translate(self, texts: list[str], text_format: object, request: Request) -> list[Translation]:
        async def is_abandoned() -> bool:
            return self.stopping or await request.is_disconnected()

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
        limits = self._limits
        if not all(isinstance(text, str) for text in texts):
            raise HTTPException(400, "q must be a text or a list of texts.")
        if len(texts) > limits.texts:
            raise HTTPException(413, f"q has {len(texts):,} texts, and the limit is {limits.texts:,}.")
        if (size := sum(map(len, texts))) > limits.characters:
            raise HTTPException(413, f"q has {size:,} characters, and --max-characters is {limits.characters:,}.")
        return texts

    def _check_languages(self, source: object, target: object) -> None:
        if not ((source == "auto" or _names(source, self.source)) and _names(target, self.target)):
            raise HTTPException(400, f"This server translates only from source={self.source} to target={self.target}.")


def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": "The translation failed. The server's output has the cause."}, 500)


def _public_code(code: str) -> str:
    """Write a model's code as Weblate looks for it: `ces_Latn` as `cs`, `es_ES` as `es`, and `zh_TW` as `zh-Hant`."""
    if not (language := language_of(code)):
        return code
    full = language.maximize()
    shortest_first = (Language.make(full.language), Language.make(full.language, script=full.script))
    return next((short for short in shortest_first if short.maximize() == full), language.simplify_script()).to_tag()


def _name(code: str) -> str:
    language = language_of(code)
    return language.display_name() if language else code


def _names(given: object, code: str) -> bool:
    """OmegaT leaves out the region, so any way of writing the language will do."""
    return isinstance(given, str) and len(given) <= 50 and fit(given, code) != NO_FIT
