// Arrays grow as their items are read, so a count in the file cannot cause an allocation.
#include "io/binary_reader.h"
#include "io/foreign_files.h"
#include "io/openfst_binary.h"
#include "io/openfst_import.h"
#include "io/table_builder.h"

namespace pathsum::detail {
namespace {

constexpr std::int64_t kAlignment = 16;

void take_signature(BinaryReader& reader, std::string_view signature) {
  if (bytes_of(reader.take<std::int32_t>()) != signature)
    reader.fail_damaged("a signature is wrong");
}

/// A table that the user replaces need not be one that `Symbols` can hold.
Symbols take_table(BinaryReader& reader, bool is_wanted, std::string_view remedy) {
  take_signature(reader, kTableSignature);
  reader.take_string();
  reader.take<std::int64_t>();
  const auto size = reader.take<std::int64_t>();
  if (size < 0) reader.fail_damaged("a table claims to have ", size, " symbols");
  TableBuilder table(reader.file().task());
  for (std::int64_t index = 0; index < size; ++index) {
    const std::string symbol = reader.take_string();
    const auto id = reader.take<std::int64_t>();
    if (const auto fault = is_wanted ? table.add(symbol, id) : std::nullopt) {
      reader.file().fail(*fault, remedy);
    }
  }
  return std::move(table).finish();
}

void expect_end(BinaryReader& reader) {
  if (reader.is_at_end()) return;
  reader.file().fail("the file goes on past its end, which is at ", reader.position(),
                     " bytes; it is damaged, or is several files joined");
}

/// What follows the header and the tables.
template <class Cost>
class BodyReader {
 public:
  BodyReader(BinaryReader& reader, const FstHeader& header, Imported& imported)
      : reader_(reader), header_(header), imported_(imported), task_(reader.file().task()) {}

  void read(bool is_const) {
    if (header_.num_states < (is_const ? 0 : -1)) {
      reader_.fail_damaged("it claims to have ", header_.num_states, " states");
    }
    is_const ? read_const() : read_vector();
    const std::int64_t highest = std::max<std::int64_t>(highest_destination_, header_.start);
    if (header_.start < kNoState || highest >= imported_.num_states) {
      reader_.fail_damaged("it names state ", header_.start < kNoState ? header_.start : highest,
                           ", but has ", imported_.num_states, " states");
    }
    imported_.start = static_cast<State>(header_.start);
  }

 private:
  // An arc is its label, output, cost and destination.
  static constexpr std::size_t kPackedArcBytes = 12 + sizeof(Cost);
  static constexpr std::size_t kPaddedArcBytes = 8 + 2 * sizeof(Cost);

  void read_vector() {
    while (header_.num_states == -1 ? !reader_.is_at_end()
                                    : imported_.num_states < header_.num_states) {
      const auto final_cost = reader_.take<Cost>();
      read_state<kPackedArcBytes>(final_cost, reader_.take<std::int64_t>());
    }
  }

  void read_const() {
    const bool is_aligned = header_.version == FstHeader::kAlignedConstVersion ||
                            (header_.flags & FstHeader::kIsAligned) != 0;
    struct Kept {
      Cost final_cost;
      std::uint32_t num_arcs;
    };
    Buffer<Kept> states = task_.buffer<Kept>("the file's states");
    std::int64_t arcs = 0;
    if (is_aligned) reader_.align(kAlignment);
    while (states.size() < header_.num_states) {
      const auto state = reader_.take<ConstState<Cost>>();
      if (state.first_arc != arcs) {
        reader_.fail_damaged("the arcs of state ", states.size(), " are out of place");
      }
      arcs += state.num_arcs;
      states.push_back({state.final_cost, state.num_arcs});
    }
    if (arcs != header_.num_arcs) {
      reader_.fail_damaged("it claims to have ", header_.num_arcs, " arcs, but its states have ",
                           arcs);
    }
    if (is_aligned) reader_.align(kAlignment);
    for (const Kept& state : states) read_state<kPaddedArcBytes>(state.final_cost, state.num_arcs);
  }

  template <std::size_t ArcBytes>
  void read_state(Cost final_cost, std::int64_t num_arcs) {
    const State state = next_state(imported_.num_states++, task_);
    if (num_arcs < 0) reader_.fail_damaged("state ", state, " claims to have ", num_arcs, " arcs");
    Draft& draft = imported_.draft;
    while (num_arcs > 0) {
      const std::string_view items = reader_.take_items(ArcBytes, num_arcs);
      const std::int64_t first = draft.arcs.size();
      const auto count = static_cast<std::int64_t>(items.size() / ArcBytes);
      draft.arcs.resize_uninitialised(first + count);
      draft.outputs.resize_uninitialised(first + count);
      for (std::int64_t index = 0; index < count; ++index) {
        read_arc(&items[index * ArcBytes], state, draft.arcs[first + index],
                 draft.outputs[first + index]);
      }
      num_arcs -= count;
    }
    const float score = checked_score(final_cost, state);
    if (score > kImpossible) draft.add_final(state, score);
  }

  PATHSUM_INLINE void read_arc(const char* bytes, State state, Arc& arc, Label& its_output) {
    const auto input = value_at<Label>(bytes);
    const auto output = value_at<Label>(bytes + 4);
    const auto destination = value_at<State>(bytes + 8 + sizeof(Cost));
    if ((input | output | destination) < 0) [[unlikely]] {
      refuse_negative(state, destination, input, output);
    }
    highest_destination_ = std::max(highest_destination_, destination);
    arc = {state, destination, input, checked_score(value_at<Cost>(bytes + 8), state)};
    its_output = output;
  }

  [[noreturn]] void refuse_negative(State state, State destination, Label input,
                                    Label output) const {
    reader_.file().fail("an arc from state ", state, " to ", destination, " has label ", input,
                        " and output ", output, ", but states and labels start at 0");
  }

  float checked_score(Cost cost, State state) const {
    const float score = score_of_cost(cost);
    if (!(score < kInfinity<float>)) refuse_cost(cost, state);
    return score;
  }

  [[noreturn]] void refuse_cost(Cost cost, State state) const {
    reader_.file().fail("state ", state, " has a cost of ", cost,
                        ", but a cost must be Infinity, or finite in float32");
  }

  BinaryReader& reader_;
  const FstHeader& header_;
  Imported& imported_;
  const Task& task_;
  State highest_destination_ = kNoState;
};

}  // namespace

Fsa read_openfst_binary(InputFile& file, const FsaReadOptions& options) {
  BinaryReader reader(file);
  take_signature(reader, kFstSignature);
  const std::string type = reader.take_string();
  const std::string arc_type = reader.take_string();
  const auto header = reader.take<FstHeader>();
  const bool is_wide = arc_type == "log64" || arc_type == "tropical64";
  if (!is_wide && arc_type != "standard" && arc_type != "log") refuse_arc_type(file, arc_type);
  if (type != "vector" && type != "const") refuse_fst_type(file, type);
  const bool is_const = type == "const";
  if (header.version != FstHeader::kVersion &&
      !(is_const && header.version == FstHeader::kAlignedConstVersion)) {
    file.fail("pathsum does not read version ", header.version, " of OpenFst's ", type,
              " type; convert it with: ", command_on(file, "fstprint --numeric"),
              " > converted.txt");
  }
  if ((header.properties & FstHeader::kError) != 0) {
    file.fail("OpenFst marked this as the result of an operation that failed");
  }

  Imported imported(file.task());
  const auto table = [&](std::int32_t flag, const Symbols& given, const char* name) {
    if ((header.flags & flag) == 0) return given;
    const Symbols own = take_table(reader, given.empty(), message("; give ", name, " instead"));
    return given.empty() ? own : given;
  };
  imported.input_symbols =
      table(FstHeader::kHasInputSymbols, options.input_symbols, "input_symbols");
  imported.output_symbols =
      table(FstHeader::kHasOutputSymbols,
            options.acceptor ? imported.input_symbols : options.output_symbols, "output_symbols");
  if (is_wide) {
    BodyReader<double>(reader, header, imported).read(is_const);
  } else {
    BodyReader<float>(reader, header, imported).read(is_const);
  }
  expect_end(reader);
  return to_fsa(std::move(imported), options, file);
}

Symbols read_binary_symbols(InputFile& file) {
  BinaryReader reader(file);
  Symbols symbols = take_table(reader, true, "");
  expect_end(reader);
  return symbols;
}

}  // namespace pathsum::detail
