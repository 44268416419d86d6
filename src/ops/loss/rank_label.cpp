#include "ops/loss/rank_label.hpp"

#include <cmath>

#include "ops/definition.hpp"
#include "ops/nn/softmax.hpp"

namespace convolt {
namespace {

void rank_label(Operands& operands) {
  const Lines rows = Lines::of(operands.problem().input(), 1);
  const auto logits = operands.input();
  for (int64_t n = 0; n < rows.count; ++n) {
    const double* row = &logits[rows.offset(n, 0)];
    const int32_t label = operands.raw_input<int32_t>(1)[n];
    int64_t rank = 0;
    int64_t guess = 0;
    for (int64_t c = 0; c < rows.length; ++c) {
      rank += RankLabel::comes_before(row[c], c, row[label], label) ? 1 : 0;
      if (row[c] > row[guess]) guess = c;
    }
    const auto result = operands.output().subspan(n * RankLabel::columns);
    const LogSoftmax log_softmax(logits, rows, n);
    result[RankLabel::loss] = -log_softmax(row[label]);
    result[RankLabel::probability] = std::exp(log_softmax(row[guess]));
    result[RankLabel::rank] = static_cast<double>(rank);
    result[RankLabel::guess] = static_cast<double>(guess);
  }
}

}  // namespace

const OpDef rank_label_op{"rank_label", rank_label};

}  // namespace convolt
