"""What the name of a column or a file suggests. The values have the last word wherever they can show it."""

import re
from collections.abc import Iterable

from evenmatch.plan.variables import Kind, Variable

_USUAL = {
    "subject": "subject subjectid person personid participant participantid speaker speakerid identity user userid id",
    "sample": "sample sampleid image imageid file filename path utterance utt template templateid",
    "decision": "decision accepted accept matched result",
    "verdict": "decision result outcome status event access verdict",
    "mated": "mated ismated label lab genuine isgenuine same issame target istarget targettype groundtruth truth",
    "search": "search searchid",
    "reference": "reference referenceid ref refid candidate candidateid template templateid",
    "stage": "stage step phase",
    "outcome": "outcome result status success",
    "rank": "rank candidaterank",
    "duration": "duration seconds durations durationseconds elapsed elapsedtime timetaken transactiontime",
    "start": "start starttime started",
    "end": "end endtime ended",
    "exception": "exception exceptions exceptiontype exceptionkind incident",
    "attempt": "attempt",
    "birth_date": "birthdate dateofbirth dob born birthday",
    "capture_date": "capturedate dateofcapture captured",
}
_HINTS = {
    "score": r"\w*score|sc|sim|similarity|cos|cosine|llr|confidence|dist|distance|dissimilarity|hamming|euclidean",
    "distance": r"dist|distance|dissimilarity|hamming|hd|euclidean|l2",
    "person": r"subj\w*|person\w*|speaker\w*|spk\w*|identity|participant\w*|user\w*|travell?er\w*|passenger\w*"
    r"|customer\w*|employee\w*|member\w*|volunteer\w*|holder|badge|pid|uid",
    "sample": r"sample\w*|image\w*|img|file\w*|path|utt\w*|templ\w*|segment\w*|photo",
    "probe": r"probe\w*|query|test|verif\w*|com|segment\w*|live|selfie|search",
    "reference": r"ref|reference\w*|enrol\w*|gallery|model\w*|claimed|target",
    "first": r"1|a|left|first",
    "second": r"2|b|right|second",
    "instance": r"eye|finger|hand|instance|fgp",
    "quality": r"quality|nfiq|ofiq",
    "condition": r"device|site|operator|camera|cam|sensor|scanner|microphone|mic|channel|gate|lane|kiosk|terminal"
    r"|location|station|airport|flight|lighting|illumination|pose|environment|glasses|mask|firmware|door",
    "measurement": r"quality|nfiq|ofiq|liveness|pad|spoof|threshold|time|duration|elapsed|seconds|ms|latency|yaw"
    r"|pitch|roll|sharpness|blur|brightness|snr|det|detection|rank|fold|index|row|year|eye",
    "bookkeeping": r"date|form|method|role|session|set|split|fold|name|notes?|comments?|visit|sample|result|outcome"
    r"|status|decision|reason|error|code|threshold|attempt|attack|label|consent",
    "matcher": r"system|vendor|model|alg|algo|algorithm|matcher|engine|method|backbone|network|extractor",
    "attack": r"attacks?|spoofs?|pad",
    "operation": r"decision|threshold",
    "date": r"date|time|timestamp|datetime|day|when|ts",
    "system": r"system|sys|vendor|model|alg|algo|algorithm|matcher|engine|version|v|run|epoch|dev|eval|test|train|val",
    "part": r"part|shard|chunk|batch|fold|day|week|month|w|q|(19|20)\d\d(\d\d){0,2}|jan(uary)?|feb(ruary)?|mar(ch)?"
    r"|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?",
}
_KINDS: dict[Kind, str] = {
    "skin_lightness": r"skin (tone|colou?r|type|l)|monk|mst|fitzpatrick|l ?star|skin(tone|colou?r|type)",
    "birthplace": r"(country|place) of birth|birth country",
    "residence": r"residence",
    "native_language": r"^(first |native )?language$",
    "ethnicity": r"ethnicity|ethnic|race",
    "sex": r"sex",
    "gender": r"gender",
    "age": r"age|age(group|band|years)",
    "height": r"^height( ?cm)?$",
    "weight": r"^weight( ?kg)?$",
}
_VALUES = {
    "sex": r"[fmw]|(fe)?males?|(wo)?m[ae]n",
    "ethnicity": r"african|asian|caucasian|indian|black|white|hispanic|latino|(east|south).?asian|middle.?eastern",
    "skin_tone": r"(dark|light)(er)?|medium",
    "age": r"young(er)?|old(er)?|middle|child(ren)?|adults?|seniors?|(under|over)\d\d|\d\d(-|to)\d\d",
    "region": r"north|south|east|west|central|africa|asia|europe|americas?|oceania",
    "group": r"(group|grp|cohort).?\w+|(african|asian|black|white|indian|caucasian)_(fe)?males?",
    "instance": r"[lr]|left|right|o[sd]|([lr]|left|right)?.?(thumb|index|middle|ring|little|eye)|(finger|eye)\d+",
}


def squashed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def suggests(name: str, *meanings: str) -> bool:
    return any(re.fullmatch(_HINTS[meaning], word) for meaning in meanings for word in words(name))


def usual_column(key: str, columns: Iterable[str]) -> str | None:
    """The column that has one of the usual names for a plan key."""
    by_name = {squashed(column): column for column in reversed(list(columns))}
    return next((by_name[name] for name in _USUAL[key].split() if name in by_name), None)


def names_people(name: str) -> bool:
    return suggests(name, "person") and not suggests(name, "sample") and not is_demographic(name)


def names_scores(name: str) -> bool:
    return suggests(name, "score") and not suggests(name, "measurement") and not is_demographic(name)


def names_instance(name: str) -> bool:
    return suggests(name, "instance") and not {"color", "colour", "quality"} & set(words(name))


def names_condition(name: str) -> bool:
    return suggests(name, "condition") or words(name)[-1:] == ["version"]


def kind_of(name: str) -> Kind | None:
    spaced = " ".join(words(name))
    found = (kind for kind, spelt in _KINDS.items() if re.search(rf"\b(?:{spelt})\b", spaced))
    own = Variable().kind_of(name)
    return next(found, None) if own in (None, "other") else own


def is_demographic(name: str) -> bool:
    return kind_of(name) is not None or bool({"nationality", "country", "region", "group"} & set(words(name)))


def name_for(values: Iterable[str]) -> str | None:
    """What these values are of, such as `sex` for F and M."""
    folded = [value.casefold() for value in values]
    fitting = (name for name, spelt in _VALUES.items() if all(re.fullmatch(spelt, value) for value in folded))
    return next(fitting, None) if folded else None


def probe_likeness(name: str) -> int:
    """Above 0 for a name such as `query` or `img_2`, and below 0 for one such as `enrolled` or `img_1`."""
    plainly = suggests(name, "probe") - suggests(name, "reference")
    return 2 * plainly + suggests(name, "second") - suggests(name, "first")


def without_side(name: str) -> str:
    kept = [word for word in words(name) if word != "bio" and not probe_likeness(word)]
    return "_".join(kept or words(name)[:-1]) or name


def plain_name(column: str, taken: Iterable[str] = ()) -> str:
    """A name that reads well in a report: `Age (years)` is `age`, unless that is taken."""
    unbracketed = re.sub(r"\(.*\)\s*$", "", column)
    short, full = ("_".join(re.sub(r"[+*()\[\]?:]", " ", text).casefold().split()) for text in (unbracketed, column))
    return short if short and short not in taken else full


def time_unit(name: str) -> str | None:
    """The unit that ends the name of a column of durations, as in `Time taken (s)` or `elapsed_ms`."""
    parts = words(name)
    if not {"time", "duration", "elapsed", "latency"} & set(parts) or {"start", "end", "stamp"} & set(parts):
        return None
    units = {"seconds": "s|secs?|seconds", "milliseconds": "ms|msecs?|milliseconds", "minutes": "mins?|minutes"}
    return next((unit for unit, spelt in units.items() if re.fullmatch(spelt, parts[-1])), None)
