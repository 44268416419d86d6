#include "runtime/tuner.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "runtime/compose.hpp"
#include "runtime/result_check.hpp"

namespace convolt {
namespace {

std::string cache_key(const Backend& backend, const Problem& problem,
                      const KernelOptions& options) {
  const std::string limit =
      options.workspace_limit ? fmt::format(" within {}", *options.workspace_limit) : "";
  const char* search = options.tuning == Tuning::full    ? "full"
                       : options.tuning == Tuning::quick ? "quick"
                                                         : "first";
  return fmt::format("{} {} | {}{}{}{}{} | {}", CONVOLT_VERSION, backend.info().description, search,
                     options.tf32 ? " tf32" : "", options.constant_weights ? " constant" : "",
                     options.tensor_cores ? "" : " plain", limit, to_string(problem));
}

/// The search for one problem's kernel, which skips candidates that fail or are wrong.
class Search {
 public:
  Search(Backend& backend, Stream& stream, const Problem& problem, const KernelOptions& options)
      : backend_(backend), stream_(stream), problem_(problem), options_(options) {}

  std::optional<ChosenKernel> named(const Candidates& candidates, const std::string& name) {
    const auto found = std::ranges::find(candidates, name, &Candidate::name);
    return found == candidates.end() ? std::nullopt : build(*found);
  }

  std::optional<ChosenKernel> first(const Candidates& candidates, bool checks) {
    errors_.clear();
    for (const Candidate& candidate : candidates) {
      // The last resort may be a hundred times slower, and mustn't cover up a broken library.
      if (&candidate == &candidates.back() && errors_.size() > 1) throw Error(errors_.front());
      std::optional<ChosenKernel> chosen = build(candidate);
      if (chosen && (!checks || is_right(*chosen))) return chosen;
      if (chosen && lacked_memory_) return chosen;  // A plan that is only asked about needs none.
    }
    return {};
  }

  std::optional<ChosenKernel> fastest(const Candidates& candidates, bool checks) {
    TrialOperands& trial = operands();
    std::multimap<double, ChosenKernel> by_seconds;
    for (const Candidate& candidate : candidates) {
      std::optional<ChosenKernel> chosen = build(candidate);
      if (!chosen) continue;
      attempt(candidate.name, [&] {
        const double best = by_seconds.empty() ? 1e9 : by_seconds.begin()->first;
        const double seconds = trial.time(chosen->kernel, best);
        by_seconds.emplace(seconds, std::move(*chosen));
      });
    }
    for (auto& [seconds, chosen] : by_seconds) {
      if (!checks || is_right(chosen)) return std::move(chosen);
    }
    return {};
  }

  /// Whether the last thing tried was cut short for want of memory.
  bool lacked_memory() const { return lacked_memory_; }

  [[noreturn]] void give_up() const {
    if (!errors_.empty()) throw Error(errors_.front());
    fail(ErrorCode::unsupported, "{} has no kernel{} for {}{}", backend_.info().name,
         options_.workspace_limit ? " within the workspace limit" : "", to_string(problem_),
         fault_);
  }

 private:
  TrialOperands& operands() {
    return operands_ ? *operands_ : operands_.emplace(backend_, stream_, problem_);
  }

  /// A candidate's failure is its own, unless it has left the device unusable.
  void attempt(const std::string& name, const Work& work) {
    lacked_memory_ = false;
    try {
      work();
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      lacked_memory_ = code == ErrorCode::out_of_memory;
      if (lacked_memory_ || code == ErrorCode::unsupported) return;
      if (code != ErrorCode::device && code != ErrorCode::internal) throw;
      errors_.emplace_back(code, fmt::format("the kernel '{}': {}", name, error.what()));
      if (!is_alive()) throw Error(errors_.back());
    }
  }

  bool is_alive() {
    try {
      stream_.synchronize();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  std::optional<ChosenKernel> build(const Candidate& candidate) {
    std::optional<Kernel> kernel;
    attempt(candidate.name, [&] { kernel = candidate.build(); });
    if (lacked_memory_) {
      errors_.emplace_back(ErrorCode::out_of_memory,
                           fmt::format("out of memory for the kernel '{}'", candidate.name));
    }
    const std::optional<std::size_t>& limit = options_.workspace_limit;
    if (!kernel || (limit && problem_.flops() > 0 && kernel->scratch_bytes > *limit)) return {};
    return ChosenKernel{candidate.name, std::move(*kernel)};
  }

  bool is_right(const ChosenKernel& chosen) {
    bool right = false;
    attempt(chosen.name, [&] {
      if (!check_) check_.emplace(problem_, options_, operands());
      const std::optional<std::string> fault = check_->fault_of(chosen.kernel);
      if (fault) fault_ = fmt::format("; '{}' is wrong: {}", chosen.name, *fault);
      right = !fault;
    });
    return right;
  }

  Backend& backend_;
  Stream& stream_;
  const Problem& problem_;
  const KernelOptions options_;
  std::optional<TrialOperands> operands_;
  std::optional<ResultCheck> check_;
  std::vector<Error> errors_;
  std::string fault_;
  bool lacked_memory_ = false;
};

}  // namespace

ChosenKernel choose_kernel(Backend& backend, Stream& stream, const Problem& problem,
                           KernelOptions options, TuningCache& cache) {
  if (options.deterministic) options.tuning = Tuning::off;
  const Candidates candidates = backend.candidates(problem, options, stream);
  const bool tunes = options.tuning != Tuning::off;
  const bool times = tunes && candidates.size() > 1;
  // Without tuning a GPU also offers its last resort, so a lone candidate is that, and no guess.
  const bool trusts_a_vendor = !backend.shares_host_memory() && (tunes || candidates.size() > 1);
  const bool checks = ProductSamples::covers(problem) && (times || trusts_a_vendor);
  const bool remembers = (times || checks) && !options.deterministic;

  Search search(backend, stream, problem, options);
  const std::string key = remembers ? cache_key(backend, problem, options) : "";
  if (const auto name = remembers ? cache.find(key) : std::nullopt) {
    if (auto known = search.named(candidates, *name)) return std::move(*known);
  }
  std::optional<ChosenKernel> chosen =
      times ? search.fastest(candidates, checks) : search.first(candidates, checks);
  if (chosen && remembers && !search.lacked_memory()) cache.store(key, chosen->name);
  if (!chosen && tunes) {
    options.tuning = Tuning::off;
    chosen = search.first(backend.candidates(problem, options, stream), checks);
  }
  if (!chosen) search.give_up();
  return std::move(*chosen);
}

double time_work(Stream& stream, const Work& work, double to_beat) {
  constexpr double sample_seconds = 300e-6;
  stream.time(work);  // The first run also loads the code.
  const double rough = stream.time(work);
  // A single run includes the host's time to launch it, which is why short ones get the benefit
  // of the doubt and are then repeated in a recording.
  if (rough > 1.5 * to_beat + 100e-6) return rough;
  const int repeats = std::clamp(static_cast<int>(sample_seconds / (rough + 1e-9)), 1, 16);
  const Work replay = stream.record([&] {
    for (int i = 0; i < repeats; ++i) work();
  });
  double best = rough;
  for (int sample = 0; sample < (rough < 0.02 ? 3 : 1); ++sample) {
    best = std::min(best, stream.time(replay) / repeats);
  }
  return best;
}

}  // namespace convolt
