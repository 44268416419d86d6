#pragma once

#include "convolt/network.hpp"
#include "session/session.hpp"

// Programs on the caller's device tensors, in the order of the caller's stream.

namespace convolt {

/// While it lives, a session's work takes its turn in the caller's stream.
class StreamTurn {
 public:
  /// Throws unless the stream is one of the session's device.
  StreamTurn(Session& session, const DeviceStream& stream);
  StreamTurn(const StreamTurn&) = delete;
  StreamTurn& operator=(const StreamTurn&) = delete;
  ~StreamTurn();

 private:
  Stream& own_;
  Stream& callers_;
};

/// Runs a program on some rows of the caller's tensors, in place if it can.
class CallersRows {
 public:
  CallersRows(Session& session, Program& program, int64_t first, int64_t count)
      : stream_(session.executor().stream()), program_(program), first_(first), count_(count) {}

  void read(const std::string& binding, const DeviceTensor& tensor);
  void write(const std::string& binding, const DeviceTensor& tensor);
  void bind(const std::string& binding, void* memory) { in_place_[binding] = memory; }
  void run(const std::vector<Segment>& segments);

 private:
  using Rows = std::span<std::byte>;

  Rows rows_of(const DeviceTensor& tensor) const;
  bool use_in_place(const std::string& binding, Rows rows);

  Stream& stream_;
  Program& program_;
  int64_t first_;
  int64_t count_;
  Bindings in_place_;
  std::map<std::string, Rows> results_;  ///< Those that have to be copied out.
};

/// Throws unless a program on this stream can read the tensor as a batch for the input.
void check_device_input(const Module& module, const Port& port, const DeviceStream& stream,
                        const DeviceTensor& batch);

/// A checked call of `predict_on` or `run_on`.
class DeviceInference {
 public:
  DeviceInference(const Module& module, const DeviceStream& stream, const DeviceTensor& inputs,
                  const DeviceTensor& outputs, std::string_view layer);
  DeviceInference(const Module& module, const DeviceStream& stream,
                  const NamedDeviceTensors& inputs, const NamedDeviceTensors& outputs);

  const DeviceStream& stream() const { return stream_; }

  /// `program_batch` gives the batch size of the program for so many remaining rows.
  void enqueue(Session& session, const std::function<int64_t(int64_t)>& program_batch) const;

 private:
  void add_output(const Module& module, ValueId value, const DeviceTensor& tensor,
                  const std::string& name, DType own);
  Postprocessing conversions(bool checks_overflow) const;

  const DeviceStream& stream_;
  std::vector<DeviceTensor> inputs_;
  ValueIds values_;
  std::vector<DeviceTensor> outputs_;
};

}  // namespace convolt
