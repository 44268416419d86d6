#pragma once

#include <list>
#include "convolt/device.hpp"
#include "session/fault_flag.hpp"
#include "session/frame_feed.hpp"
#include "session/inference_graph.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// A Module on a device, with a bounded cache of its programs. It stands behind `Network`,
/// `Predictor` and `Operator`. One thread at a time may use it; other threads use its forks.
class Session {
 public:
  struct Options {
    Target target;
    KernelOptions kernels;
    std::size_t max_programs = 8;
    bool reuse_memory = true;
    ProgressCallback on_tuning;
  };

  /// How a program will be used.
  enum class Use {
    inference,
    training,
    parts,     ///< Training, with temporaries that have to last from one call to the next.
    operands,  ///< On the caller's tensors, weights included.
  };

  /// Without an executor, it makes one of its own.
  Session(std::shared_ptr<const Module> module, const Device& device, Options options,
          std::shared_ptr<Executor> executor = {});

  Session(Session&&) = default;

  /// Gives it weights of its own, which every use but `Use::operands` needs.
  void keep_weights(ParameterLayout layout, uint64_t seed, ParameterStore::Initializer initializer,
                    TableSplitter splitter);

  /// A session with streams and programs of its own, which shares the weights, what is derived from
  /// them and the choice of kernels. From then on the weights must not change.
  Session fork(Tuning tuning, std::size_t max_programs) const;

  const Module& module() const { return *module_; }
  const Device& device() const { return device_; }
  const Target& target() const { return options_.target; }
  Executor& executor() { return *executor_; }

  /// To be changed only through the next three.
  ParameterStore& weights();

  void set_parameter(std::string_view name, const Tensor& values);
  void prepare_training();

  /// To be called whenever a program changes the weights, so that inference derives its constants
  /// again.
  void weights_changed();

  /// Copies a tensor to the device, where programs find it under this binding. Setting it again
  /// takes one of the same size. Returns its memory.
  void* set_constant(const std::string& binding, const Tensor& values);

  Compiled compile(Graph graph, Use use, bool tune = true);

  /// Gives it memory: the session's own, `more`, and an arena that it shares with others of its
  /// `use`. It isn't for inference, and the caller keeps it.
  std::shared_ptr<Program> link(Compiled compiled, Use use, const Bindings& more = {});

  /// The program for this key, made from `graph()` unless it is among those used last. One for
  /// inference has its constants up to date.
  std::shared_ptr<Program> program(const std::string& key, Use use,
                                   const std::function<Graph()>& graph, bool tune = true,
                                   const Bindings& more = {});

  /// That of `inference_graph`.
  std::shared_ptr<Program> inference(const Types& examples, const ValueIds& values,
                                     bool tune = true, const Pipeline& pipeline = {});

  FrameFeed& frames() { return frames_; }

  /// For predictions that nobody waits for.
  FaultFlag& overflow() { return overflow_; }

  /// Drops all programs in the cache.
  void clear() { programs_.clear(); }

  /// Of this session and its forks together. Any thread may ask.
  struct Usage {
    int64_t programs = 0;
    std::size_t weight_bytes = 0;  ///< With what is derived from the weights.
  };
  Usage usage() const;

 private:
  struct Shared;

  struct Cached {
    std::string key;
    Use use;
    std::shared_ptr<Program> program;
    std::shared_ptr<void> counted;  ///< Keeps it in `Usage::programs`.
  };

  Session(const Session& parent, Options options);

  std::shared_ptr<Program> make_program(Graph graph, Use use, bool tune, const Bindings& more);
  std::shared_ptr<Program> make_for_fixed_weights(Graph graph, bool tune);
  Bindings constants() const;
  Arena& arena_for(Use use, std::size_t bytes);
  bool has_fixed_weights();
  void make_resident();

  std::shared_ptr<const Module> module_;
  Device device_;
  Options options_;
  std::shared_ptr<Executor> executor_;
  std::shared_ptr<Shared> shared_;
  bool is_fork_ = false;
  FrameFeed frames_;
  FaultFlag overflow_;
  Arena arena_;
  Arena parts_arena_;           ///< Only one step at a time is between its parts.
  std::list<Cached> programs_;  ///< Last used first.
};

}  // namespace convolt
