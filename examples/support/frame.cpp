#include "support/frame.hpp"

#include <algorithm>
#include <cmath>

namespace support {
namespace {

// The share of the way from a number in the range to any other that lies in the range.
double share_inside(Range range, double from, double to) {
  return range.holds(to) ? 1 : (std::clamp(to, range.from, range.to) - from) / (to - from);
}

void cut(Series& path, Range x, Range y) {
  Points& points = path.points;
  const auto last_inside = std::find_if(points.rbegin(), points.rend(), [&](const Point& point) {
    return x.holds(point.x) && y.holds(point.y);
  });
  if (last_inside == points.rbegin() || last_inside == points.rend()) return;
  const Point from = *last_inside;
  Point to = *last_inside.base();
  points.erase(last_inside.base(), points.end());
  if (std::isnan(to.x) || std::isnan(to.y)) return;
  to = {std::clamp(to.x, -1e300, 1e300), std::clamp(to.y, -1e300, 1e300)};
  // Just short of the frame, since gnuplot leaves out an arrow whose tip is outside.
  const double share =
      0.999 * std::min(share_inside(x, from.x, to.x), share_inside(y, from.y, to.y));
  points.push_back({from.x + (share * (to.x - from.x)), from.y + (share * (to.y - from.y))});
  path.ends_in_arrow = true;
}

}  // namespace

Panel cut_at_frame(Panel panel) {
  if (!panel.x.range || !panel.y.range || panel.in_3d) return panel;
  for (Series& series : panel.series) {
    if (is_path(series.style)) cut(series, *panel.x.range, *panel.y.range);
  }
  return panel;
}

}  // namespace support
