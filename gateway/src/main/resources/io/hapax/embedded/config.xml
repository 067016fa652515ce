<!-- Rewritten at every start. Put your own settings in config.d/. -->
<clickhouse>
  <users_config>users.xml</users_config>
  <!-- With a name here, that database would also present the host's files as tables. -->
  <default_database/>
  <!-- From the working directory. An absolute pattern is searched from /, which the sandbox does not list. -->
  <user_defined_executable_functions_config>../functions/*_function.xml</user_defined_executable_functions_config>
  <allow_experimental_webterminal>0</allow_experimental_webterminal>
  <!-- Without threads, Buffer and Distributed tables never send what they hold. -->
  <background_buffer_flush_schedule_pool_size>1</background_buffer_flush_schedule_pool_size>
  <background_distributed_schedule_pool_size>1</background_distributed_schedule_pool_size>
  <!-- As on a server. Replaced parts are the only record of which rows a TTL took. -->
  <merge_tree><old_parts_lifetime>480</old_parts_lifetime></merge_tree>
</clickhouse>
