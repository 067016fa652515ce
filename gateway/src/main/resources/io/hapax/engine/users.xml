<!-- Rewritten at every start. Put your own accounts in users.d/. -->
<clickhouse>
  <profiles>
    <default>
      <!-- As on a server; `clickhouse local` turns these on. -->
      <implicit_select>0</implicit_select>
      <allow_introspection_functions>0</allow_introspection_functions>
    </default>
    <one_session>
      <max_sessions_for_user>1</max_sessions_for_user>
    </one_session>
  </profiles>
  <users>
    <!-- The engine starts only if `default` needs no password. Its one session is taken for as long as it runs. -->
    <default>
      <password/>
      <profile>one_session</profile>
      <grants>
        <query>GRANT SYSTEM LISTEN, CREATE ARBITRARY TEMPORARY TABLE ON *.*</query>
        <query>GRANT TABLE ENGINE ON File</query>
        <query>GRANT READ, WRITE ON FILE</query>
      </grants>
    </default>
    <hapax>
      <password>{password}</password>
      <grants>
        <query>GRANT ALL ON *.*</query>
        <query>REVOKE READ, WRITE ON FILE</query>
      </grants>
    </hapax>
  </users>
</clickhouse>
