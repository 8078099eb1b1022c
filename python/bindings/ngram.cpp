#include "pathsum/ngram.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/arrays.h"
#include "bindings/core.h"
#include "io/ngram_container.h"
#include "lang/ngram_sentence.h"

namespace pathsum::python {
namespace {

using detail::message;
using detail::SentencePlace;

std::string_view utf8_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

const char* type_of(nb::handle value) { return Py_TYPE(value.ptr())->tp_name; }

/// Appends a str as it is, or any other iterable's words.
void append_sentence(std::string& text, nb::handle sentence, const SentencePlace& place) {
  if (PyUnicode_Check(sentence.ptr())) {
    text += utf8_of(sentence);
    return;
  }
  const bool is_plain = PyList_Check(sentence.ptr()) || PyTuple_Check(sentence.ptr());
  if (!is_plain && (PyBytes_Check(sentence.ptr()) || PyAnySet_Check(sentence.ptr()) ||
                    !nb::isinstance<nb::iterable>(sentence))) {
    throw TypeError(message(place.operation, ": ",
                            place.sentence ? message("sentence ", *place.sentence) : "the sentence",
                            " is of type ", type_of(sentence),
                            ", but must be a list of str, or a str"));
  }
  std::int64_t position = 0;
  for (const nb::handle word : sentence) {
    if (!PyUnicode_Check(word.ptr())) {
      throw TypeError(
          message(place.of_word(position), " is of type ", type_of(word), ", but must be a str"));
    }
    detail::append_word(text, utf8_of(word), place, position++);
  }
}

/// Copies a Python iterable's sentences out a batch at a time, to be read without the GIL.
class SentenceBatches {
 public:
  SentenceBatches(const char* operation, nb::handle sentences)
      : operation_(operation), next_(nb::iter(sentences)) {}

  /// Needs the GIL. Empty at the end, and valid until the next call.
  std::span<const std::string_view> next() {
    constexpr std::size_t kBatchBytes = 1 << 20;
    text_.clear();
    ends_.clear();
    for (; text_.size() < kBatchBytes && next_ != nb::iterator::sentinel(); ++next_) {
      append_sentence(text_, *next_, {operation_, count_++});
      text_ += ' ';  // so that empty sentences fill a batch too
      ends_.push_back(text_.size());
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    texts_.clear();
    std::size_t begin = 0;
    for (const std::size_t end : ends_) {
      texts_.emplace_back(&text_[begin], end - 1 - begin);
      begin = end;
    }
    return texts_;
  }

 private:
  const char* operation_;
  nb::iterator next_;
  std::int64_t count_ = 0;
  std::string text_;
  std::vector<std::size_t> ends_;
  std::vector<std::string_view> texts_;
};

NgramLm estimate(nb::handle sentences, int order, const Resources& resources) {
  SentenceBatches batches("NgramLm.estimate", sentences);
  std::span<const std::string_view> unread;
  const auto next_text = [&]() -> std::optional<std::string_view> {
    if (unread.empty()) {
      const nb::gil_scoped_acquire gil;
      unread = batches.next();
      if (unread.empty()) return {};
    }
    return std::exchange(unread, unread.subspan(1)).front();
  };
  return compute(resources, [&](const Context& context) {
    return NgramLm::estimate(next_text, order, context);
  });
}

double score(const NgramLm& lm, nb::handle sentence) {
  // Releasing the GIL would cost a short sentence as much as scoring it.
  constexpr std::size_t kShortText = 64 << 10;
  std::string joined;
  const bool is_text = PyUnicode_Check(sentence.ptr());
  if (!is_text) {
    joined.reserve(256);
    append_sentence(joined, sentence, {"NgramLm.score"});
  }
  const std::string_view text = is_text ? utf8_of(sentence) : joined;
  if (text.size() <= kShortText) return lm.score_text(text);
  return compute({1, kDefaultMemoryLimit, 0, nb::none()},
                 [&](const Context&) { return lm.score_text(text); });
}

auto score_many(const NgramLm& lm, nb::handle sentences, const Resources& resources) {
  SentenceBatches batches("NgramLm.score_many", sentences);
  std::vector<double> scores;
  for (auto texts = batches.next(); !texts.empty(); texts = batches.next()) {
    const std::vector<double> some =
        compute(resources, [&](const Context& context) { return lm.score_many(texts, context); });
    scores.insert(scores.end(), some.begin(), some.end());
  }
  return to_numpy(std::move(scores));
}

}  // namespace

void bind_ngram(nb::module_& module) {
  module.def("ngram_lm_from_bytes", [](const nb::bytes& bytes, const Resources& resources) {
    const std::string_view view(bytes.c_str(), bytes.size());
    return compute(resources, [&](const Context& context) {
      return detail::ngram_lm_from_bytes(view, context);
    });
  });
  nb::class_<NgramLm>(module, "NgramLm")
      .def_static(
          "read",
          [](const std::filesystem::path& path, std::optional<int> order,
             const Resources& resources) {
            return compute(resources, [&](const Context& context) {
              return NgramLm::read(path, {.order = order}, context);
            });
          },
          nb::arg(), nb::arg().none(), nb::arg())
      .def_static("estimate", estimate)
      .def("to_bytes",
           [](const NgramLm& self, const Resources& resources) {
             const std::string bytes = compute(resources, [&](const Context& context) {
               return detail::ngram_lm_to_bytes(self, context);
             });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("write",
           [](const NgramLm& self, const std::filesystem::path& path, const Resources& resources) {
             compute(resources, [&](const Context& context) { self.write(path, context); });
           })
      .def_prop_ro("order", &NgramLm::order)
      .def("counts", &NgramLm::counts)
      .def("words", &NgramLm::words)
      .def("contains", &NgramLm::contains)
      .def("score", score, nb::arg().none())
      .def("score_many", score_many)
      .def("to_fsa", [](const NgramLm& self, const Symbols& symbols, bool is_exact,
                        const std::string& separator, const Resources& resources) {
        const NgramFsaOptions options{is_exact ? Backoff::exact : Backoff::epsilon, separator};
        return compute(resources, [&](const Context& context) {
          return self.to_fsa(symbols, options, context);
        });
      });
}

}  // namespace pathsum::python
