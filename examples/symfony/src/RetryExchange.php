<?php

declare(strict_types=1);

namespace App;

/** Publishes to the exchange sns_retry, and returns only when a queue has stored the message. */
final class RetryExchange
{
    public function __construct(private readonly \AMQPConnection $connection)
    {
    }

    /** @param array<string, int|string> $headers */
    public function publish(string $routingKey, string $body, array $headers): void
    {
        $this->connection->connect();
        try {
            $channel = new \AMQPChannel($this->connection);
            $channel->confirmSelect();
            $channel->setConfirmCallback(fn () => false, fn () => throw new \RuntimeException('RabbitMQ refused the retry.'));
            $channel->setReturnCallback(fn () => throw new \RuntimeException('No queue took the retry: run `afresh setup`.'));

            $exchange = new \AMQPExchange($channel);
            $exchange->setName('sns_retry');
            $exchange->publish($body, $routingKey, AMQP_MANDATORY, ['delivery_mode' => 2, 'headers' => $headers]);
            $channel->waitForConfirm(30);
        } finally {
            $this->connection->disconnect(); // a connection would not survive Lambda's freezing of the process
        }
    }
}
