<?php

declare(strict_types=1);

// These are Debian's packages. With Composer, require vendor/autoload.php in their place.
require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/Serializer/autoload.php';
require 'Symfony/Component/PropertyAccess/autoload.php';
require 'AsyncAws/Sns/autoload.php';

require __DIR__.'/src/OrderPlaced.php';
require __DIR__.'/src/RetryExchange.php';
require __DIR__.'/src/SnsConsumer.php';

function setting(string $name): string
{
    return getenv($name) ?: throw new RuntimeException("Set the environment variable $name.");
}
