package org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair;

import java.util.Map;

/** A queue's settings that Hadoop shows only within this package. */
public final class HiddenSettings {
  private HiddenSettings() {}

  public static Map<String, Object> of(FSQueue queue) {
    return Map.of("max_am_share", queue.getMaxAMShare(), "min_timeout_ms",
        queue.getMinSharePreemptionTimeout(), "fair_timeout_ms",
        queue.getFairSharePreemptionTimeout(), "threshold",
        queue.getFairSharePreemptionThreshold());
  }
}
