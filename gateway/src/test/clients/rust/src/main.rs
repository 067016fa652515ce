//! Inserts rows through the clickhouse crate. OtherLanguagesTest describes the arguments and the output.

use std::{env, error::Error};

#[derive(clickhouse::Row, serde::Serialize)]
struct Metric {
    id: String,
    amount: i64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [url, database, method, pairs @ ..] = arguments.as_slice() else {
        return Err("too few arguments".into());
    };
    let client = clickhouse::Client::default()
        .with_url(url)
        .with_database(database)
        .with_user(env::var("CLICKHOUSE_USER")?)
        .with_password(env::var("CLICKHOUSE_PASSWORD")?)
        .with_validation(method == "validated");

    let mut insert = client.insert::<Metric>("usage").await?;
    for pair in pairs {
        let (id, amount) = pair.split_once('=').ok_or("a row must be id=amount")?;
        let (id, amount) = (id.to_owned(), amount.parse()?);
        insert.write(&Metric { id, amount }).await?;
    }
    insert.end().await?;

    let query = client.query("SELECT sum(amount) FROM usage");
    println!("{}", query.fetch_one::<i64>().await?);
    Ok(())
}
