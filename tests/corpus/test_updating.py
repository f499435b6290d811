"""What an update keeps of its parent's pairs."""

from regraft.corpus.updating import KNOWN, Update
from regraft.formats.entry import Entry
from regraft.realtext.memory import Memory
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.translation import Approved

VERBS = dict(zip("abcdefghijkl", "mnopqrstuvwx", strict=True))
ROOMS = [Approved(f"{verb} the room", f"{translation} la sala") for verb, translation in VERBS.items()]
OTHERS = [Approved("Open", "Abrir", "verb"), Approved("Open", "Abierto", "state"), Approved("the door", "la puerta")]


def updated_with(pairs, has_contexts=True):
    update = Update(Memory([MemoryIndex.of(ROOMS + OTHERS)]))
    entries = (Entry(1, pair.source, pair.target, context=pair.context) for pair in pairs)
    return update, [entry.skipped for entry in update.new_entries(entries, has_contexts)]


def test_a_correction_of_case_is_new_and_replaces_only_its_own_context():
    update, skipped = updated_with([Approved("Open", "ABRIR", "verb"), *OTHERS[1:]])
    assert skipped == ["", KNOWN, KNOWN] and [*update.current()] == ROOMS + OTHERS[1:]
    assert "Open" not in {entry.source for entry in update.replayed()}


def test_a_file_without_contexts_replaces_all():
    update, _ = updated_with([Approved("Open", "Abre")], has_contexts=False)
    assert [*update.current()] == ROOMS + OTHERS[2:]


def test_pairs_with_a_corrected_term_are_not_replayed_but_stay_approved():
    update, _ = updated_with([pair._replace(target=pair.target.replace("sala", "aula")) for pair in ROOMS[:5]])
    assert [entry.target for entry in update.replayed()] == [pair.target for pair in OTHERS]
    assert [*update.spare()] == ROOMS[5:]


def test_corrections_that_keep_a_term_leave_it_in_use():
    update, _ = updated_with([pair._replace(target=f"{pair.target}!") for pair in ROOMS[:5]])
    assert [*update.current()] == ROOMS[5:] + OTHERS


def test_a_spare_pair_of_another_context_does_not_outrank_a_trained_one():
    memory = Memory([MemoryIndex.of([Approved("Open", "Abre")])], spare=[MemoryIndex.of(OTHERS)])
    assert [memory.exact("Open", context).target for context in ("", "verb")] == ["Abre", "Abrir"]
