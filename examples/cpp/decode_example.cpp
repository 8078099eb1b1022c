// Prints the best texts for some utterances, within a memory limit.
//
// The decoder is from `pathsum compile`. Each file of logits or log-probabilities has a frame on
// each line, as numpy.savetxt writes it. With --gpu, the search reads them from a device pointer.
#include <pathsum/decoder.h>
#include <sys/resource.h>

#include <algorithm>
#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef HAS_CUDA
#include "logits_on_gpu.h"
#endif

namespace {

using Frames = std::vector<std::vector<float>>;

Frames read_frames(const std::string& path) {
  std::ifstream file(path);
  Frames frames;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    frames.emplace_back(std::istream_iterator<float>(fields), std::istream_iterator<float>());
    if (!fields.eof() || frames.back().size() != frames.front().size()) {
      throw std::runtime_error(path + ": line " + std::to_string(frames.size()) +
                               " needs a finite number for each class");
    }
  }
  if (frames.empty()) throw std::runtime_error(path + " is missing or empty");
  return frames;
}

struct Batch {
  pathsum::Dims<3> shape;  // utterances, frames, classes
  std::vector<float> logits;
  std::vector<std::int64_t> lengths;
};

Batch read_batch(std::span<const std::string> paths) {
  std::vector<Frames> utterances;
  Batch batch;
  for (const std::string& path : paths) {
    batch.lengths.push_back(std::ssize(utterances.emplace_back(read_frames(path))));
    if (utterances.back()[0].size() != utterances[0][0].size()) {
      throw std::runtime_error(path + " and " + paths[0] + " differ in their classes");
    }
  }
  batch.shape = {paths.size(), std::ranges::max(batch.lengths), utterances[0][0].size()};
  for (const Frames& frames : utterances) {
    const std::size_t padded = batch.logits.size() + batch.shape[1] * batch.shape[2];
    for (const auto& frame : frames) std::ranges::copy(frame, std::back_inserter(batch.logits));
    batch.logits.resize(padded);
  }
  return batch;
}

std::int64_t peak_kilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss / 1024;
#else
  return usage.ru_maxrss;
#endif
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv, argv + argc);
  const bool uses_gpu = std::erase(arguments, "--gpu") > 0;
  if (arguments.size() < 5) {
    std::cerr << "usage: decode_example [--gpu] DECODER NBEST MEGABYTES SCORES...\n";
    return 2;
  }
  const auto paths = std::span(arguments).subspan(4);
  const Batch batch = read_batch(paths);

  const auto decoder = pathsum::Decoder::load(arguments[1]);
  pathsum::Scores scores(batch.logits.data(), batch.shape);
  const pathsum::DecodeOptions options{.nbest = std::stoi(arguments[2]), .from_logits = true};
  pathsum::Context context{.threads = 1,
                           .memory_limit = std::int64_t{std::stoi(arguments[3])} << 20};
#ifdef HAS_CUDA
  std::optional<LogitsOnGpu> on_gpu;
  if (uses_gpu) {
    scores = {on_gpu.emplace(batch.logits).data(), batch.shape, pathsum::Device::cuda(0)};
    context.stream = on_gpu->stream();  // so the search waits for whatever writes the logits
  }
#else
  if (uses_gpu) throw std::runtime_error("this was built without the CUDA toolkit");
#endif
  const auto results = decoder.decode(scores, batch.lengths, options, context);

  for (std::size_t utterance = 0; utterance < results.size(); ++utterance) {
    for (const pathsum::Hypothesis& hypothesis : results[utterance]) {
      std::cout << paths[utterance] << '\t' << hypothesis.score << '\t' << hypothesis.text << '\n';
    }
  }
  std::cerr << "peak memory: " << peak_kilobytes() << " kB\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
