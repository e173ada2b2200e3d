<?php

// Handles one Lambda SNS event from standard input. Under Bref, an SnsHandler would make the same call for each record.

declare(strict_types=1);

use App\OrderPlaced;
use App\RetryExchange;
use App\SnsConsumer;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\MessageBus;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Transport\Serialization\Serializer;

require __DIR__.'/bootstrap.php';

// The handler fails for as long as its directory is missing.
$invoice = function (OrderPlaced $order): void {
    $directory = setting('INVOICE_DIR');
    if (false === @file_put_contents("$directory/".rawurlencode($order->id).'.txt', "Invoice for order $order->id\n")) {
        throw new RuntimeException("cannot write to $directory");
    }
    echo "invoiced order $order->id\n";
};

$broker = parse_url(setting('AMQP_URL'));
$consumer = new SnsConsumer(
    'billing',
    new MessageBus([new HandleMessageMiddleware(new HandlersLocator([OrderPlaced::class => [$invoice]]))]),
    Serializer::create(),
    new RetryExchange(new AMQPConnection([
        'host' => $broker['host'],
        'port' => $broker['port'] ?? 5672,
        'login' => rawurldecode($broker['user']),
        'password' => rawurldecode($broker['pass']),
        'vhost' => rawurldecode(substr($broker['path'] ?? '', 1)) ?: '/',
    ])),
);

foreach (json_decode(stream_get_contents(STDIN), true, flags: JSON_THROW_ON_ERROR)['Records'] as $record) {
    $consumer->consume($record['Sns']);
}
