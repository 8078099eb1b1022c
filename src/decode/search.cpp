#include "decode/search.h"

#include "decode/beam_search.h"
#include "decode/walkers.h"

namespace pathsum::detail::decode {

std::unique_ptr<Search> make_search(const Setup& setup, const HotwordAutomaton* hotwords,
                                    bool keeps_lattice, const Task& task) {
  return visit_walker(
      setup, hotwords, [&]<class Walker>(const Walker& walker) -> std::unique_ptr<Search> {
        return std::make_unique<BeamSearch<Walker>>(walker, setup, keeps_lattice, task);
      });
}

}  // namespace pathsum::detail::decode
