#include "session/step/phases.hpp"

#include <set>

namespace convolt {
namespace {

/// The epoch from which the bank's weights no longer change, or 0 if there is none.
int frozen_from(const Bank& bank) {
  // Muon rescales its weights at any rate.
  if (!bank.rule || bank.rule->optimizer == Optimizer::muon) return 0;
  const RateSchedule& schedule = bank.rule->schedule;
  const bool falls = schedule.shape == Schedule::linear || schedule.shape == Schedule::cosine;
  return falls ? schedule.epochs : 0;
}

Phase next_phase(Phase phase, int epoch) {
  ParameterGroup resting{.frozen = true};
  for (const ParameterLayout::Entry& entry : phase.layout.entries) {
    if (frozen_from(phase.layout.banks[entry.bank]) == epoch) {
      resting.match.push_back(entry.def.name);
    }
  }
  for (Bank& bank : phase.layout.banks) {
    if (frozen_from(bank) == epoch) bank.rule.reset();
  }
  phase.spec.recipe.groups.push_back(resting);
  phase.first_epoch = epoch;
  return phase;
}

}  // namespace

std::vector<Phase> phases_of(const StepSpec& spec, const ParameterLayout& layout) {
  std::vector<Phase> phases{{0, spec, layout}};
  // Every gradient counts toward the norm, used or not.
  if (spec.recipe.clip_norm) return phases;
  std::set<int> epochs;
  for (const Bank& bank : layout.banks) epochs.insert(frozen_from(bank));
  for (const int epoch : epochs) {
    if (epoch > 0 && epoch < spec.recipe.epochs) {
      phases.push_back(next_phase(phases.back(), epoch));
    }
  }
  return phases;
}

}  // namespace convolt
