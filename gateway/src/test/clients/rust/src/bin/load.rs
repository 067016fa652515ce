//! Inserts a batch through the clickhouse crate for each line of input. The benchmark's ClientProcess describes that.

use std::{env, error::Error, io};

#[derive(clickhouse::Row, serde::Serialize)]
struct Usage {
    metric_id: String,
    customer: String,
    used_at: u32,
    meter: String,
    cost: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [url, database, table, count] = arguments.as_slice() else {
        return Err("expected a URL, a database, a table and a number of rows".into());
    };
    let client = clickhouse::Client::default()
        .with_url(url)
        .with_database(database)
        .with_user(env::var("HAPAX_CLICKHOUSE_USER")?)
        .with_password(env::var("HAPAX_CLICKHOUSE_PASSWORD")?)
        .with_setting("async_insert", "0");

    for line in io::stdin().lines() {
        let prefix = line?;
        let mut insert = client.insert::<Usage>(table).await?;
        for row in 0..count.parse::<u32>()? {
            let usage = Usage {
                metric_id: format!("{prefix}{row:06}"),
                customer: format!("customer-{}", row * 31 % 999),
                used_at: 1_800_000_000 + row * 7919 % 86_400,
                meter: format!("meter-{}", row % 7),
                cost: f64::from(row) / 100.0,
            };
            insert.write(&usage).await?;
        }
        insert.end().await?;
        println!("{count}");
    }
    Ok(())
}
