<!-- One replica. Its test fills in the ${...} places. -->
<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <listen_host>${interserver_host}</listen_host>
  <tcp_port>${tcp_port}</tcp_port>
  <macros><shard>${shard}</shard><replica>${replica}</replica></macros>
  <remote_servers>${cluster}</remote_servers>
  ${zookeeper}
  ${fetches}

  <!-- `clickhouse local` has fewer threads than a server, and deletes replaced parts at once. -->
  <background_distributed_schedule_pool_size>1</background_distributed_schedule_pool_size>
  <background_schedule_pool_size>16</background_schedule_pool_size>
  <background_fetches_pool_size>16</background_fetches_pool_size>
  <background_common_pool_size>8</background_common_pool_size>
  <merge_tree><old_parts_lifetime>480</old_parts_lifetime></merge_tree>

  <users_config>config.xml</users_config>
  <profiles>
    <default><implicit_select>0</implicit_select></default>
    <one_session><max_sessions_for_user>1</max_sessions_for_user></one_session>
  </profiles>
  <users>
    <!-- The engine starts only if `default` needs no password. Its one session is taken for as long as it runs. -->
    <default><password/><profile>one_session</profile></default>
    <hapax><password>${password}</password></hapax>
  </users>
</clickhouse>
