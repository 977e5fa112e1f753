#pragma once

#include "descent/parameters.hpp"
#include "descent/rules/rule.hpp"

namespace descent {

template <Rule R, Parameter V>
class RuleOptimizer;

/// Has every member of the real optimizer, so that the message below is the only error.
template <Rule R, Parameter V>
  requires detail::HasOldSlots<R>
class RuleOptimizer<R, V> : public RuleOptimizer<detail::WithSlotNames<R>, V> {
 public:
  using RuleOptimizer<detail::WithSlotNames<R>, V>::RuleOptimizer;
  ~RuleOptimizer() {
    static_assert(!detail::HasOldSlots<R>,
                  "descent: rename the rule's member `slots` to `slot_names`");
  }
};

}  // namespace descent
