#include <mpi.h>

#include <array>
#include <chrono>
#include <exception>
#include <thread>

#include "core/fail.hpp"
#include "core/fork.hpp"
#include "runtime/ranks.hpp"

namespace convolt {
namespace {

/// MPI counts in an int.
constexpr int64_t most_at_once = 1 << 27;

class MpiGroup final : public ProcessGroup {
 public:
  explicit MpiGroup(double seconds) {
    timeout = seconds;
    int is_started = 0;
    int is_ended = 0;
    MPI_Initialized(&is_started);
    MPI_Finalized(&is_ended);
    if (is_ended != 0) {
      fail(ErrorCode::invalid_argument,
           "MPI has ended, and can't start again; keep one Communicator for the whole process");
    }
    owns_mpi_ = is_started == 0;
    check(owns_mpi_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading_)
                    : MPI_Query_thread(&threading_));
    expect_permitted_caller();
    for (MPI_Comm* own : {&all_, &leaving_}) {
      check(MPI_Comm_dup(MPI_COMM_WORLD, own));
      check(MPI_Comm_set_errhandler(*own, MPI_ERRORS_RETURN));
    }
    check(MPI_Comm_rank(all_, &rank));
    check(MPI_Comm_size(all_, &size));
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(all_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine));
    check(MPI_Comm_rank(machine, &local_rank));
    check(MPI_Comm_free(&machine));
  }

  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;

  // Ending MPI waits for all ranks without a limit. A rank that exits without it has the launcher
  // end the others, which is what a failure calls for.
  ~MpiGroup() override {
    int is_ended = 0;
    MPI_Finalized(&is_ended);
    if (is_ended != 0 || is_broken || std::uncaught_exceptions() > 0) return;
    try {
      await([&](MPI_Request* request) { return MPI_Ibarrier(leaving_, request); });
    } catch (const std::exception&) {
      return;
    }
    for (MPI_Comm* own : {&all_, &leaving_}) MPI_Comm_free(own);
    if (owns_mpi_) MPI_Finalize();
  }

  void sum(void* values, int64_t count, DType dtype) override {
    MPI_Datatype type = dtype == DType::f64   ? MPI_DOUBLE
                        : dtype == DType::i32 ? MPI_INT32_T
                                              : MPI_FLOAT;
    in_parts(values, count, size_of(dtype), [&](void* part, int length, MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, part, length, type, MPI_SUM, all_, request);
    });
  }

  void broadcast(void* data, std::size_t bytes) override {
    in_parts(data, static_cast<int64_t>(bytes), 1,
             [&](void* part, int length, MPI_Request* request) {
               return MPI_Ibcast(part, length, MPI_BYTE, 0, all_, request);
             });
  }

 private:
  void check(int status) {
    if (status == MPI_SUCCESS) return;
    is_broken = true;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    fail(ErrorCode::device, "MPI failed: {}", text.data());
  }

  /// MPI doesn't notice a call that it can't serve, and may then hang or mix up messages.
  void expect_permitted_caller() {
    if (home_.is_left()) {
      fail(ErrorCode::unavailable, "the child of a fork is no rank, and can't reach the others");
    }
    if (threading_ >= MPI_THREAD_SERIALIZED) return;
    int is_main = 0;
    check(MPI_Is_thread_main(&is_main));
    if (is_main != 0) return;
    fail(ErrorCode::invalid_argument,
         "this MPI serves only the thread that started it; call from that one, or start MPI with "
         "MPI_THREAD_SERIALIZED");
  }

  template <class Start>
  void in_parts(void* data, int64_t count, std::size_t element_bytes, const Start& start) {
    for (int64_t done = 0; done < count; done += most_at_once) {
      await([&](MPI_Request* request) {
        return start(static_cast<std::byte*>(data) + done * element_bytes,
                     static_cast<int>(std::min(most_at_once, count - done)), request);
      });
    }
  }

  /// MPI's own waits know no timeout.
  void await(const std::function<int(MPI_Request*)>& start) {
    expect_permitted_caller();
    if (is_broken) give_up();
    const double begun = MPI_Wtime();
    MPI_Request request = MPI_REQUEST_NULL;
    check(start(&request));
    for (;;) {
      int is_done = 0;
      check(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
      if (is_done != 0) return;
      const double waited = MPI_Wtime() - begun;
      if (waited > timeout) give_up();
      // Data moves only within MPI_Test, so only a long wait may sleep.
      waited < 1 ? std::this_thread::yield()
                 : std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  HomeProcess home_;
  bool owns_mpi_ = false;
  int threading_ = MPI_THREAD_SINGLE;  ///< What was granted.
  MPI_Comm all_ = MPI_COMM_NULL;
  MPI_Comm leaving_ = MPI_COMM_NULL;  ///< So that leaving early matches no other call.
};

/// There is one at a time, or the end of the first would end MPI under the others.
std::shared_ptr<ProcessGroup> open(double timeout) {
  static std::weak_ptr<ProcessGroup> known;
  std::shared_ptr<ProcessGroup> group = known.lock();
  if (!group) known = group = std::make_shared<MpiGroup>(timeout);
  group->timeout = timeout;
  return group;
}

}  // namespace
}  // namespace convolt

extern "C" CONVOLT_API const convolt::MpiModule* convolt_mpi_module() {
  static constexpr convolt::MpiModule module{CONVOLT_VERSION, convolt::open};
  return &module;
}
