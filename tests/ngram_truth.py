"""N-gram models as plain dictionaries: {words: (log10 probability, log10 back-off)}."""

import gzip
import math
import random
import re
from collections import Counter, defaultdict


def parse_arpa(path):
    """Trusts the file. Returns the n-grams and the order."""
    stored = path.read_bytes()
    text = (gzip.decompress(stored) if path.suffix == ".gz" else stored).decode()
    ngrams, length = {}, 0
    for line in text.partition("\n\\data\\\n")[2 if "\n\\data\\\n" in text else 0].split("\n"):
        fields = line.replace("<UNK>", "<unk>").split()
        if section := re.fullmatch(r"\\(\d+)-grams:", line):
            length = int(section[1])
        elif 0 < length < len(fields):
            backoff = fields[length + 1 :] or [0]
            ngrams[tuple(fields[1 : length + 1])] = float(fields[0]), float(backoff[0])
    return ngrams, length


def arpa_text(ngrams, order):
    """In the dictionary's order, within each length."""
    sections = [[each for each in ngrams if len(each) == n] for n in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(each)}" for n, each in enumerate(sections, 1))]
    for n, section in enumerate(sections, 1):
        lines += ["", f"\\{n}-grams:"]
        for ngram in section:
            score, backoff = ngrams[ngram]
            lines.append(f"{score}\t{' '.join(ngram)}" + (f"\t{backoff}" if backoff else ""))
    return "\n".join([*lines, "", "\\end\\", ""])


def log10_of(ngrams, history, word):
    if (*history, word) in ngrams:
        return ngrams[(*history, word)][0]
    if not history:
        return -math.inf
    return ngrams.get(history, (0, 0))[1] + log10_of(ngrams, history[1:], word)


def true_score(ngrams, order, words):
    words = [word if (word,) in ngrams else "<unk>" for word in words]
    words = ["<s>", *words, *["</s>"] * (("</s>",) in ngrams)]
    return math.log(10) * sum(
        log10_of(ngrams, tuple(words[max(0, at - order + 1) : at]), words[at])
        for at in range(1, len(words))
    )


def random_ngrams(seed, order, *, words=4, each=25, impossible=0.0):
    """Shuffled and not normalised. Many n-grams lack their context, their suffix or a back-off."""
    rng = random.Random(seed)
    vocabulary = ["<s>", "</s>", *(f"w{i}" for i in range(words)), *["<unk>"] * (seed % 2)]
    ngrams = [(word,) for word in vocabulary]
    for length in range(2, order + 1):
        stems = [ngram for ngram in ngrams if len(ngram) == length - 1]
        for _ in range(each):
            is_grown = rng.random() < 0.8 or seed % 3 == 0
            stem = rng.choice(stems) if is_grown else rng.choices(vocabulary, k=length - 1)
            ngrams.append((*stem, rng.choice(vocabulary)))
    rng.shuffle(ngrams)

    def number(low, high):
        return -math.inf if rng.random() < impossible else round(rng.uniform(low, high), 4)

    return {
        ngram: (number(-3, 0), number(-1, 0.3) if rng.random() < 0.7 else 0) for ngram in ngrams
    }


def sentences_for(ngrams, count, seed=0):
    """Strings of the model's own n-grams, so that long ones are met, with some unknown words."""
    rng = random.Random(seed)
    pieces = [[word for word in ngram if word not in ("<s>", "</s>")] for ngram in ngrams]
    pieces += [["never-seen"]] * (1 + len(pieces) // 50)
    return [
        [word for piece in rng.choices(pieces, k=rng.randrange(5)) for word in piece]
        for _ in range(count)
    ]


def _discounts(counts):
    seen = Counter(counts)
    if all(seen[k] for k in (1, 2, 3)):
        y = seen[1] / (seen[1] + 2 * seen[2])
        discounts = [k - (k + 1) * y * seen[k + 1] / seen[k] for k in (1, 2, 3)]
        if min(discounts) > 0:
            return [0, *discounts]
    return [0, 0.5, 1, 1.5]


def kneser_ney(sentences, order):
    """The textbook's interpolated modified Kneser-Ney, in float64."""
    raw = Counter()
    for sentence in sentences:
        padded = ("<s>", *sentence, "</s>")
        for length in range(1, order + 1):
            raw.update(padded[at : at + length] for at in range(len(padded) - length + 1))
    continuations = Counter(ngram[1:] for ngram in raw)
    counts = {("<unk>",): 0}
    for ngram, count in raw.items():
        counts[ngram] = count if len(ngram) == order or ngram[0] == "<s>" else continuations[ngram]
    del counts["<s>",]

    probabilities, backoffs = {(): 1 / sum(len(ngram) == 1 for ngram in counts)}, {}
    for length in range(1, order + 1):
        level = {ngram: count for ngram, count in counts.items() if len(ngram) == length}
        discounts = _discounts(level.values())
        totals, freed = defaultdict(int), defaultdict(float)
        for ngram, count in level.items():
            totals[ngram[:-1]] += count
            freed[ngram[:-1]] += discounts[min(count, 3)]
        backoffs |= {history: freed[history] / total for history, total in totals.items()}
        for ngram, count in level.items():
            own = (count - discounts[min(count, 3)]) / totals[ngram[:-1]]
            probabilities[ngram] = own + backoffs[ngram[:-1]] * probabilities[ngram[1:]]
    probabilities["<s>",] = 1e-99
    return {
        ngram: (math.log10(probability), math.log10(backoffs.get(ngram, 1)))
        for ngram, probability in probabilities.items()
        if ngram
    }
