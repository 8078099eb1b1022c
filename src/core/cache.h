// What is slow to derive from an immutable object, kept for its later calls on any thread.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace pathsum::detail {

class Cache {
 public:
  /// The key's entry, from `make()` if there is none. No lock is held meanwhile, since that may
  /// call Python, so two threads may both make one; the first is kept.
  template <class T, class Make>
  std::shared_ptr<const T> get(int key, Make make) const {
    std::shared_ptr<const void> entry = keep(key, nullptr);
    if (entry == nullptr) entry = keep(key, make());
    return std::static_pointer_cast<const T>(entry);
  }

 private:
  std::shared_ptr<const void> keep(int key, const std::shared_ptr<const void>& offered) const {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const void>& entry = entries_[key];
    if (entry == nullptr) entry = offered;
    return entry;
  }

  mutable std::mutex mutex_;
  mutable std::map<int, std::shared_ptr<const void>> entries_;
};

}  // namespace pathsum::detail
