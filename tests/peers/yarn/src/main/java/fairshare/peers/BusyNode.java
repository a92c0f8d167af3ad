package fairshare.peers;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.net.NodeBase;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.UpdatedContainerInfo;

/** A node whose containers finish when the caller says so. */
final class BusyNode extends RMNodeImpl {
  /** Overrides the getters, since the constructor differs between versions of Hadoop. */
  private static final class Finished extends UpdatedContainerInfo {
    private final List<ContainerStatus> statuses;

    Finished(ContainerId id) {
      statuses = List.of(ContainerStatus.newInstance(id, ContainerState.COMPLETE, "", 0));
    }

    @Override
    public List<ContainerStatus> getCompletedContainers() {
      return statuses;
    }

    @Override
    public List<ContainerStatus> getNewlyLaunchedContainers() {
      return List.of();
    }

    // An override from 3.3 on.
    public List<Map.Entry<ApplicationId, ContainerStatus>> getUpdateContainers() {
      return List.of();
    }
  }

  private final List<ContainerId> running = new ArrayList<>();
  private List<UpdatedContainerInfo> news = List.of();

  BusyNode(String host, RMContext context, Resource capacity) {
    super(NodeId.newInstance(host, 0), context, host, 0, 0, new NodeBase(host, "/rack"), capacity,
        "");
  }

  int running() {
    return running.size();
  }

  void start(ContainerId id) {
    running.add(id);
  }

  /** The next heartbeat reports it. The stride takes containers of every age. */
  void finishOne(int round) {
    int last = running.size() - 1;
    Collections.swap(running, round * 7 % running.size(), last);
    news = List.of(new Finished(running.remove(last)));
  }

  @Override
  public List<UpdatedContainerInfo> pullContainerUpdates() {
    List<UpdatedContainerInfo> pulled = news;
    news = List.of();
    return pulled;
  }
}
