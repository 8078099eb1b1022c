// Word and token spans, as the tuples that Python makes its own of.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

namespace pathsum::python {

template <class Name>
using Spans = std::vector<std::tuple<Name, std::int64_t, std::int64_t, double>>;

template <class Span, class Name>
Spans<Name> rows_of(const std::vector<Span>& spans, Name Span::* name) {
  Spans<Name> rows;
  rows.reserve(spans.size());
  for (const Span& span : spans)
    rows.emplace_back(span.*name, span.start, span.end, span.confidence);
  return rows;
}

template <class Span, class Name>
std::vector<Span> spans_of(const Spans<Name>& rows) {
  std::vector<Span> spans;
  spans.reserve(rows.size());
  for (const auto& [name, start, end, confidence] : rows)
    spans.push_back({name, start, end, confidence});
  return spans;
}

}  // namespace pathsum::python
