// The transducer's entry points: they validate, and choose a back end.
#include <algorithm>
#include <vector>

#include "core/isa.h"
#include "core/strides.h"
#include "core/workspace.h"
#include "loss/batch.h"
#include "loss/transducer/backends.h"
#include "loss/transducer/phases.h"
#include "loss/transducer/recursion.h"

namespace pathsum::detail::transducer {
namespace {

constexpr const char* kOperation = "rnnt_loss";

Vector column_of(const Matrix& matrix, std::int64_t column) {
  return {slice(matrix, 1, column, 1).data,
          matrix.dtype,
          {matrix.shape[0]},
          {matrix.strides[0]},
          matrix.device};
}

/// [batch, frames, classes], for the checks that all losses share.
Scores first_rows(const JoinerScores& scores) {
  return {scores.data,
          scores.dtype,
          {scores.shape[0], scores.shape[1], scores.shape[3]},
          {scores.strides[0], scores.strides[1], scores.strides[3]},
          scores.device};
}

Joiner read_joiner(const Call& call, const JoinerScores& scores, const RnntOptions& options) {
  if (scores.shape[2] < 1 || scores.shape[2] > kLargestCount) {
    call.fail("the scores have shape ", scores.shape, ", but each frame must have from 1 to ",
              kLargestCount, " rows: one for each label, and one more");
  }
  check_scores(call, first_rows(scores));
  return {scores, resolve_blank(call, options.blank, scores.shape[3]), options.from_logits};
}

void check_options(const Call& call, const RnntOptions& options) {
  if (!is_finite(options.delay_penalty)) {
    call.fail("delay_penalty is ", options.delay_penalty, ", but must be finite");
  }
  if (is_nan(options.clamp)) call.fail("clamp is NaN; give a positive limit, or 0 for none");
}

Matrix read_integers(const Call& call, const char* name, const Matrix& matrix, const Dims<2>& shape,
                     Fetcher& fetch) {
  call.check_view(name, matrix);
  if (matrix.shape != shape)
    call.fail(name, " has shape ", matrix.shape, ", but must have ", shape);
  if (is_floating(matrix.dtype) && matrix.size() > 0) {
    call.fail<TypeError>(name, " is ", name_of(matrix.dtype), ", but must hold integers");
  }
  return fetch(matrix);
}

/// Refuses bounds that are wrong, and warns once of all that leave no path. Any that are on a GPU
/// are left to the kernel.
void check_boxes(const Call& call, const Grid& grid) {
  const bool has_origins = grid.origins.data != nullptr;
  if (grid.frame_ends.device.is_cuda() || grid.label_ends.device.is_cuda() ||
      grid.origins.device.is_cuda()) {
    return;
  }
  const bool is_regular = grid.form == RnntForm::regular;
  const std::int64_t labels_in_frame =
      grid.form == RnntForm::modified ? 1 : std::min(grid.rows - 1, is_regular ? grid.rows : 1);
  std::string first_case;
  std::int64_t cases = 0;
  for (std::int64_t utterance = 0; utterance < grid.batch; ++utterance) {
    const Box box = grid.box(utterance);
    if (!box.is_valid) {
      const auto origin = [&](int column) {
        return has_origins ? load_integer(grid.origins, utterance, column) : 0;
      };
      call.fail("utterance ", utterance, " has labels ", origin(0), " to ",
                load_integer(grid.label_ends, utterance), " and frames ", origin(1), " to ",
                load_integer(grid.frame_ends, utterance),
                ", but the scores have room for labels 0 to ", grid.most_labels,
                " and frames 0 to ", grid.frames);
    }
    if (box.labels > grid.frames_with_arcs(box) * labels_in_frame && cases++ == 0) {
      const bool is_narrow = box.frames > 0 && (is_regular || labels_in_frame == 0);
      first_case = message("utterance ", utterance, " has ", box.labels, " labels and ", box.frames,
                           " frames, so no path ",
                           is_narrow ? message("fits a pruning range of ", grid.rows)
                                     : std::string("spells its target"));
    }
  }
  if (cases == 0) return;
  call.warn(message(first_case, cases > 1 ? message(" (and ", cases - 1, " more like it)") : "",
                    "; the loss of such an utterance is infinite"));
}

void dispatch(const Call& call, const Problem& problem, std::int64_t held_bytes) {
  if (problem.losses.device.is_cuda()) {
    forward_cuda(call, problem, held_bytes);
  } else if (reference_is_active()) {
    forward_reference(problem);
  } else {
    forward_cpu(call, problem, held_bytes);
  }
}

void dispatch(const Call& call, const Backward& backward) {
  if (backward.gradient.size() == 0) return;
  if (backward.gradient.device.is_cuda()) {
    backward_cuda(call, backward);
  } else if (reference_is_active()) {
    backward_reference(backward);
  } else {
    backward_cpu(call, backward);
  }
}

double clamp_of(const RnntOptions& options) {
  return options.clamp > 0 ? options.clamp : kInfinity<double>;
}

Tape open_tape(const Call& call, const TapeArrays& arrays, const JoinerScores& scores) {
  const Dims<4>& shape = scores.shape;
  const DType real = real_dtype(scores.dtype);
  call.check_output("the tape", arrays.cells, {shape[0], shape[1], shape[2], Tape::kCellParts},
                    real, scores.device);
  call.check_output("the tape's classes", arrays.classes, {shape[0], shape[1], shape[2]},
                    DType::int32, scores.device);
  if (!is_contiguous(arrays.cells) || !is_contiguous(arrays.classes) ||
      reinterpret_cast<std::intptr_t>(arrays.cells.data) % (2 * size_of(real)) != 0) {
    call.fail("the tape is not contiguous and aligned");
  }
  return {arrays.cells.data, static_cast<std::int32_t*>(arrays.classes.data)};
}

/// A validated call of the loss, which owns whatever had to be copied to the host.
class Loss {
 public:
  Loss(const Call& call, const JoinerScores& scores, const Targets& targets,
       const std::optional<Vector>& lengths, const std::optional<Matrix>& origins,
       const RnntOptions& options, const MutableVector& losses)
      : call_(call),
        // The kernels read ids only from a padded array with lengths.
        fetch_(call, scores.device,
               options.check || targets.is_concatenated() || !targets.lengths()),
        clamp_(clamp_of(options)) {
    check_options(call, options);
    const Joiner joiner = read_joiner(call, scores, options);
    if (is_floating(targets.ids().dtype) && targets.ids().size() > 0) {
      call.fail<TypeError>("the targets are ", name_of(targets.ids().dtype),
                           ", but must be integers");
    }
    batch_ =
        read_batch(call, first_rows(scores), targets, lengths, origins ? -1 : joiner.blank, fetch_);
    const std::int64_t batch = scores.shape[0];
    call.check_output("the loss array", losses, {batch}, real_dtype(scores.dtype), scores.device);

    if (!options.starts) check_rows(scores.shape[2]);
    const Matrix ids = padded_ids();
    Grid grid{
        .batch = batch,
        .frames = scores.shape[1],
        .rows = scores.shape[2],
        .most_labels = options.starts ? ids.shape[1] : std::min(ids.shape[1], scores.shape[2] - 1),
        .form = options.form,
        .delay_penalty = options.delay_penalty,
        .frame_ends = view_of(batch_.frames),
        .label_ends = view_of(batch_.label_counts)};
    if (origins) grid.origins = read_integers(call, "the boundary", *origins, {batch, 2}, fetch_);
    if (options.starts) {
      grid.starts = read_integers(call, "starts", *options.starts, {batch, grid.frames}, fetch_);
    }
    check_boxes(call, grid);
    problem_ = {.grid = grid,
                .losses = losses,
                .joiner = joiner,
                .ids = ids,
                .labels_may_be_blank = origins.has_value()};
  }

  void fill(const Tape& tape) const {
    if (problem_.grid.batch > 0) dispatch(call_, part(0, problem_.grid.batch, tape, true), 0);
  }

  /// With a tape of its own, for as many utterances at a time as fit. `gradient` may be null.
  void run(const MutableJoinerScores& gradient) const {
    const Grid& grid = problem_.grid;
    if (grid.batch == 0) return;
    const auto cells = static_cast<double>(grid.frames * grid.rows);
    const auto nodes =
        static_cast<double>(most_steps(grid) + 1) * static_cast<double>(grid.most_labels + 8);
    // More than any back end needs for an utterance, so that only a group of one can fail to fit.
    const double most_bytes = 1024 + 64 * cells + 128 * nodes;
    const auto group = static_cast<std::int64_t>(
        std::clamp(static_cast<double>(call_.context().memory_limit) / most_bytes, 1.0,
                   static_cast<double>(grid.batch)));

    Arena sizes;
    take_tape(sizes, group);
    const std::int64_t held_bytes = sizes.used() + Workspace::kOverhead;
    require_memory(call_, grid, held_bytes);
    const Workspace workspace(call_, sizes.used(), problem_.losses.device);
    Arena arena(workspace.data());
    const Tape tape = take_tape(arena, group);
    for (std::int64_t first = 0; first < grid.batch; first += group) {
      const std::int64_t count = std::min(group, grid.batch - first);
      const Problem some = part(first, count, tape, gradient.data != nullptr);
      dispatch(call_, some, held_bytes);
      dispatch(call_, Backward{some.joiner, tape, clamp_, {}, slice(gradient, 0, first, count)});
    }
  }

 private:
  static Vector view_of(const Counts& counts) {
    return counts.on_host ? Vector(*counts.on_host) : counts.on_gpu.value();
  }

  void check_rows(std::int64_t rows) const {
    if (!batch_.label_counts.on_host) return;
    const std::vector<std::int32_t>& counts = *batch_.label_counts.on_host;
    const auto longest = std::ranges::max_element(counts);
    if (longest == counts.end() || *longest < rows) return;
    call_.fail("utterance ", longest - counts.begin(), " has ", *longest,
               " labels, so each frame needs ", *longest + 1, " rows of scores, but has ", rows);
  }

  Matrix padded_ids() {
    if (!batch_.labels) return batch_.ids;
    const auto lists = split_labels(batch_);
    const std::int64_t width = most_labels(batch_, kLargestCount);
    padded_.resize(lists.size() * width);
    for (std::size_t at = 0; at < lists.size(); ++at) {
      std::ranges::copy(lists[at], padded_.data() + at * width);
    }
    return {padded_.data(), {lists.size(), width}};
  }

  Tape take_tape(Arena& arena, std::int64_t utterances) const {
    const std::int64_t cells = utterances * problem_.grid.frames * problem_.grid.rows;
    void* reals = problem_.losses.dtype == DType::float32
                      ? static_cast<void*>(arena.take<Cell<float>>(cells))
                      : arena.take<Cell<double>>(cells);
    return {reals, arena.take<std::int32_t>(cells)};
  }

  Problem part(std::int64_t first, std::int64_t count, const Tape& tape, bool needs_shares) const {
    Problem some = problem_;
    Grid& grid = some.grid;
    const auto narrow = [&](auto&... views) { ((views = slice(views, 0, first, count)), ...); };
    narrow(grid.frame_ends, grid.label_ends, grid.origins, grid.starts, some.losses,
           some.joiner.scores, some.ids);
    grid.batch = count;

    const View<4, void> cells(tape.cells, some.losses.dtype,
                              {count, grid.frames, grid.rows, Tape::kCellParts},
                              some.losses.device);
    const auto field = [&](std::int64_t at) {
      return MutableScores(slice(cells, 3, at, 1).data, cells.dtype,
                           {count, grid.frames, grid.rows},
                           {cells.strides[0], cells.strides[1], cells.strides[2]}, cells.device);
    };
    some.tape = tape;
    some.shares = {field(Tape::kCellParts - 2), field(Tape::kCellParts - 1)};
    some.scores = {some.shares.blank, some.shares.label};
    some.needs_shares = needs_shares;
    return some;
  }

  const Call& call_;
  Fetcher fetch_;
  double clamp_;
  Batch batch_{};
  std::vector<std::int32_t> padded_;
  Problem problem_{};
};

}  // namespace

void require_memory(const Call& call, const Grid& grid, std::int64_t bytes) {
  call.require_memory(bytes, [&] {
    return message("an utterance of up to ", grid.frames, " frames and ", grid.most_labels,
                   " labels");
  });
}

void forward(const JoinerScores& scores, const Targets& targets,
             const std::optional<Vector>& lengths, const std::optional<Matrix>& origins,
             const RnntOptions& options, const MutableVector& losses,
             const std::optional<TapeArrays>& tape, const Context& context) {
  const Call call(kOperation, context);
  const Loss loss(call, scores, targets, lengths, origins, options, losses);
  tape ? loss.fill(open_tape(call, *tape, scores)) : loss.run({});
}

void backward(const JoinerScores& scores, const RnntOptions& options, const TapeArrays& tape,
              const Vector& upstream, const MutableJoinerScores& gradient, const Context& context) {
  const Call call(kOperation, context);
  const Joiner joiner = read_joiner(call, scores, options);
  call.check_output("the gradient", gradient, scores.shape, scores.dtype, scores.device);
  call.check_view("the upstream gradient", upstream);
  if (upstream.size() != scores.shape[0] || upstream.device != scores.device ||
      !is_floating(upstream.dtype)) {
    call.fail("the upstream gradient does not match the loss");
  }
  dispatch(call,
           Backward{joiner, open_tape(call, tape, scores), clamp_of(options), upstream, gradient});
}

void sum_arcs(const char* operation, const ArcPair<Scores>& scores, const Matrix& boundary,
              const RnntOptions& options, const MutableVector& losses,
              const std::optional<ArcPair<MutableScores>>& shares, const Context& context) {
  const Call call(operation, context);
  check_options(call, options);
  const Scores& blank = scores.blank;
  const Scores& label = scores.label;
  check_scores(call, blank);
  check_scores(call, label);
  const std::int64_t batch = blank.shape[0];
  const std::int64_t frames = blank.shape[1];
  const std::int64_t labels = blank.shape[2] - 1;
  const bool has_open_end = options.form == RnntForm::regular && label.shape[1] == frames + 1;
  if (label.shape != Dims<3>{batch, frames + (has_open_end ? 1 : 0), labels} ||
      label.dtype != blank.dtype || label.device != blank.device ||
      blank.dtype != real_dtype(blank.dtype)) {
    call.fail("the labels' scores do not match the blanks'");
  }
  call.check_output("the loss array", losses, {batch}, blank.dtype, blank.device);
  if (shares) {
    call.check_output("the blanks' shares", shares->blank, blank.shape, blank.dtype, blank.device);
    call.check_output("the labels' shares", shares->label, label.shape, blank.dtype, blank.device);
  }

  Fetcher fetch(call, blank.device, options.check);
  const Matrix bounds = read_integers(call, "the boundary", boundary, {batch, 4}, fetch);
  if (batch == 0) return;
  const Grid grid{.batch = batch,
                  .frames = frames,
                  .rows = labels + 1,
                  .most_labels = labels,
                  .form = options.form,
                  .delay_penalty = options.delay_penalty,
                  .has_open_end = has_open_end,
                  .frame_ends = column_of(bounds, 3),
                  .label_ends = column_of(bounds, 2),
                  .origins = slice(bounds, 1, 0, 2)};
  check_boxes(call, grid);
  dispatch(call,
           Problem{.grid = grid,
                   .scores = scores,
                   .shares = shares.value_or(ArcPair<MutableScores>{}),
                   .needs_shares = shares.has_value(),
                   .losses = losses},
           0);
}

}  // namespace pathsum::detail::transducer

void pathsum::rnnt_loss(const JoinerScores& scores, const Targets& targets,
                        const std::optional<Vector>& lengths, const RnntOutputs& outputs,
                        const RnntOptions& options, const Context& context) {
  const detail::Call call(detail::transducer::kOperation, context);
  const detail::transducer::Loss loss(call, scores, targets, lengths, {}, options, outputs.losses);
  if (outputs.gradient) {
    call.check_output("the gradient", *outputs.gradient, scores.shape, scores.dtype, scores.device);
  }
  loss.run(outputs.gradient.value_or(MutableJoinerScores{}));
}
