// Fair shares where work can use only some of the nodes.
//
// The cluster is filled as ever, but a part also stops when no way of assigning what has been
// poured to the classes of nodes leaves room for it. This finds the first point of the fill at
// which some classes are full, caps the parts that can use no others, and fills again, until all of
// it fits. Each kind is assigned by itself, so with several a part may be given more than could be
// packed.
#pragma once

#include <memory>
#include <vector>

#include "scheduler/shares/filler.h"
#include "scheduler/shares/node_classes.h"

namespace fairshare {

class PoolFiller final : public ShareFiller {
 public:
  PoolFiller(const Quantities& capacity, std::vector<KindSet> kind_sets, const NodeClasses& classes)
      : capacity_(capacity), kind_sets_(std::move(kind_sets)), classes_(classes) {}

  int AddQueue(const FillerQueue& queue) override;
  int AddPart(const FillerPart& part) override;
  bool Run(int64_t& budget) override;
  RealQuantities ShareOf(int index) const override;

 private:
  // A point of the fill.
  struct Point {
    double size = 0;
    std::vector<double> filled;  // The part of its demand that each part has.
  };
  // The furthest point between two at which all fits, and who has no more room there.
  struct Brim {
    double way = 1;
    Kind kind = kCpu;
    std::vector<int> reaches;
  };

  void StartFill(double size);
  Point Reached() const;
  std::vector<double> ByReach(const Point& point, Kind kind) const;
  Brim FindBrim(const Point& beyond, int64_t& work) const;
  Point AtBrim() const;
  void Cap(const Point& point);
  void CutBack(const Point& point, int64_t& work);
  // Looks at the fill that has just ended, and starts the next if one is needed.
  void Step(int64_t& work);

  Quantities capacity_;
  std::vector<KindSet> kind_sets_;
  const NodeClasses& classes_;
  std::vector<FillerQueue> queues_;  // These have the even indexes, and the parts the odd ones.
  std::vector<FillerPart> parts_;

  std::unique_ptr<ShareFiller> fill_;
  std::vector<int> in_fill_;  // The index that it gave to each part.
  bool whole_fill_ = true;
  bool done_ = false;
  Point fitting_;
  Point overfull_;
  Brim brim_;
  int tries_ = 0;  // To find this brim.
  int brims_ = 0;
};

}  // namespace fairshare
