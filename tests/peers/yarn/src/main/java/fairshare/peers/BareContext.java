package fairshare.peers;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.LogAggregationContext;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.api.ContainerType;
import org.apache.hadoop.yarn.server.resourcemanager.RMContextImpl;
import org.apache.hadoop.yarn.server.resourcemanager.ahs.RMApplicationHistoryWriter;
import org.apache.hadoop.yarn.server.resourcemanager.metrics.NoOpSystemMetricPublisher;
import org.apache.hadoop.yarn.server.resourcemanager.placement.PlacementManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.AllocationExpirationInfo;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.ContainerAllocationExpirer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.constraint.AllocationTagsManager;
import org.apache.hadoop.yarn.server.resourcemanager.security.NMTokenSecretManagerInRM;
import org.apache.hadoop.yarn.server.resourcemanager.security.RMContainerTokenSecretManager;

/** Stands in for the rest of the resource manager, with parts that cost the scheduler no time. */
final class BareContext extends RMContextImpl {
  private static final class DeafDispatcher extends AsyncDispatcher {
    @Override
    @SuppressWarnings("rawtypes")
    public EventHandler<Event> getEventHandler() {
      return event -> {};
    }
  }

  private static final class NoContainerTokens extends RMContainerTokenSecretManager {
    NoContainerTokens(Configuration configuration) {
      super(configuration);
      stop(); // Its timer would keep the process alive.
    }

    @Override
    public Token createContainerToken(ContainerId id, int version, NodeId node, String user,
        Resource size, Priority priority, long created, LogAggregationContext logs, String labels,
        ContainerType type, ExecutionType execution, long request, Set<String> tags) {
      return null;
    }
  }

  private static final class NoNodeTokens extends NMTokenSecretManagerInRM {
    NoNodeTokens(Configuration configuration) {
      super(configuration);
      stop(); // Its timer would keep the process alive.
    }

    @Override
    public NMToken createAndGetNMToken(String user, ApplicationAttemptId app, Container container) {
      return null;
    }
  }

  private final Dispatcher dispatcher = new DeafDispatcher();
  private final ContainerAllocationExpirer expirer = new ContainerAllocationExpirer(dispatcher) {
    // Nothing here would unregister, and the heap would grow.
    @Override
    public void register(AllocationExpirationInfo container) {}
  };
  private final RMContainerTokenSecretManager containerTokens;
  private final NMTokenSecretManagerInRM nodeTokens;
  private final Queue<RMContainer> granted = new ArrayDeque<>();

  BareContext(Configuration configuration) {
    containerTokens = new NoContainerTokens(configuration);
    nodeTokens = new NoNodeTokens(configuration);
    setYarnConfiguration(configuration);
    setQueuePlacementManager(new PlacementManager());
    setAllocationTagsManager(new AllocationTagsManager(this));
    setSystemMetricsPublisher(new NoOpSystemMetricPublisher());
    setRMApplicationHistoryWriter(new RMApplicationHistoryWriter() {
      @Override
      public void containerStarted(RMContainer container) {
        granted.add(container);
      }
    });
  }

  /** The containers that the scheduler has made and the caller has not yet taken. */
  Queue<RMContainer> granted() {
    return granted;
  }

  @Override
  public Dispatcher getDispatcher() {
    return dispatcher;
  }

  @Override
  public ContainerAllocationExpirer getContainerAllocationExpirer() {
    return expirer;
  }

  @Override
  public RMContainerTokenSecretManager getContainerTokenSecretManager() {
    return containerTokens;
  }

  @Override
  public NMTokenSecretManagerInRM getNMTokenSecretManager() {
    return nodeTokens;
  }
}
