// The operators that are jobs, as ops/items.hpp describes.

#include "backends/cpu/vector/kernels.hpp"
#include "ops/loss/box_loss.hpp"
#include "ops/nn/suppress.hpp"

namespace convolt::cpu {
namespace {

template <class Job>
Kernel items(const Problem& problem, Team team) {
  constexpr int64_t run = 64;  // Items differ in their cost, so threads take them in short runs.
  return {[plan = Job(problem, Layout::channels_last), team](const Launch& launch) {
    Job job = plan;
    job.bind(launch);
    team.for_elements(run * job.count).balance(ceil_div(job.count, run), [&job](int64_t i, int) {
      const Share share = Share{0, job.count}.piece(i, run);
      for (int64_t item = share.begin; item < share.end; ++item) job(item);
    });
  }};
}

Kernel suppress(const Problem& problem, Team team) {
  return {[plan = Suppression<float>(problem, Layout::channels_last), team](const Launch& launch) {
    Suppression<float> job = plan;
    job.bind(launch);
    team.for_elements(job.count * job.points()).balance(job.count, [&job](int64_t i, int) {
      job(i);
    });
  }};
}

const KernelDefs kernels{{&suppress_op, suppress},
                         {&pick_points_op, items<PickPoints<float>>},
                         {&match_points_op, items<MatchPoints>},
                         {&box_loss_op, items<PointLosses<float>>}};

}  // namespace
}  // namespace convolt::cpu
